// Calls the routes under /api/. A refusal is thrown as an ApiError.

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 if the server was not reached */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} options @returns {Promise<any>} */
async function call(path, options) {
  const response = await fetch(`/api/${path}`, options).catch((error) => {
    throw options.signal?.aborted ? error : new ApiError("hmz web does not answer; start it again, and open the address that it prints", 0);
  });
  const body = await response.json();
  if (!response.ok) throw new ApiError(body.error, response.status);
  return body;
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
