// Calls the routes under /api/. A refusal is thrown as an ApiError.

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 if the server was not reached */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// Unlike a cookie, local storage belongs to one port, so no other server on 127.0.0.1 gets the key.
const givenKey = new URLSearchParams(location.search).get("key");
if (givenKey) {
  localStorage.setItem("key", givenKey);
  history.replaceState(null, "", `/${location.hash}`);
}

function key() {
  return localStorage.getItem("key") ?? "";
}

/** @param {string} path @param {RequestInit} options */
async function request(path, options) {
  const headers = { ...options.headers, Authorization: `Bearer ${key()}` };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new ApiError("hmz web does not answer; start it again, and open the address that it prints", 0);
  });
  if (!response.ok) throw new ApiError((await response.json()).error, response.status);
  return response;
}

/** @param {string} path @param {RequestInit} options @returns {Promise<any>} */
async function call(path, options) {
  return (await request(path, options)).json();
}

/** Opens the socket that follows runs. Unlike a stream, it takes none of a browser's six connections to a server. */
export function socket() {
  return new WebSocket(`ws://${location.host}/api/held/socket`, ["hmz", `key.${key()}`]);
}

/** Saves a route's answer as a file. A plain link could not send the key. @param {string} path */
export async function save(path) {
  const response = await request(path, {});
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = /filename="?([^";]+)/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Empty values are left out of the query. @param {string} path @param {Record<string, string | number | null | undefined>} [query] @param {AbortSignal} [signal] */
export function get(path, query = {}, signal) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return call(text ? `${path}?${text}` : path, { signal });
}

/** @param {string} path @param {object} [body] @param {AbortSignal} [signal] */
export function post(path, body = {}, signal) {
  // Under no-referrer, a browser may send its Origin as "null".
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), referrerPolicy: "same-origin", signal });
}
