import { get } from "../api.js";
import { badge, confirm, empty, fill, h, messageOf, toast } from "../dom.js";
import { ago, headroom, when } from "../format.js";
import { action, field, filled, formDialog, group, input, option, select, table, variableRows } from "../forms.js";

/** @import {Account, Backend, Way} from "../types.js" */
/** @import {Change, Tab} from "../pages/settings.js" */

const modelsHelp = "Its whole list, as A,B. The first is the default.";

/** @type {Tab} */
export async function accounts(change, signal) {
  const all = /** @type {Account[]} */ ((await get("accounts", {}, signal)).accounts);
  return [
    h("div", { class: "row" }, h("p", { class: "grow muted" }, "An account is one sign-in or key for one CLI."),
      action("Add an account", "primary", async () => add((await get("backends", {}, signal)).backends, change))),
    all.length > 0
      ? table([["Account", "name"], ["Route", "roomy"], ["Key's fingerprint", "roomy"], ["State"], ["", "actions"]], all.map((account) => row(account, change)))
      : empty("No accounts", "Each CLI uses its own sign-in until you add one."),
  ];
}

/** @param {Account} account @param {Change} change */
function row(account, change) {
  const { cli, name, error, quota } = account;
  const [whose, label, keys] = [{ cli, name }, `${cli}@${name}`, Object.values(account.fingerprints)];
  function copy() {
    const to = input({ name: "to", required: true });
    formDialog(`Copy ${label}`, "Copy", [field("Name of the copy", to, "It has the same keys, and a home of its own.")], () => change("accounts/copy", { ...whose, to: to.value.trim() }));
  }
  return [
    [label, h("small", {}, account.recipe || account.way)],
    [account.route || "–", h("small", {}, account.url)],
    h("code", {}, keys.join(", ") || "–"),
    [
      ...stateOf(account),
      quota?.windows && h("small", {}, headroom(quota)),
    ],
    [
      action("Test", "quiet", () => change("accounts/test", whose)),
      account.stored && action("Edit", "quiet", () => edit(account, change)),
      account.stored && !account.adopted && keys.length > 0 && action("Copy", "quiet", copy),
      (account.stored || (error && name !== "env" && name !== "local")) && action("Remove", "quiet danger", async () =>
        (await confirm(`Remove ${label}?`, "Its key and its home are deleted. A folder that it adopted stays.", "Remove")) && change("accounts/remove", whose)),
    ],
  ];
}

/** @param {Account} account */
function stateOf({ error, refused_at: refused, resting_until: resting }) {
  if (error) return [h("span", { class: "fault" }, error)];
  if (refused) return [badge("key refused", "bad"), h("small", {}, ago(refused))];
  if (resting) return [badge("limited", "warn"), h("small", {}, `until ${when(resting)}`)];
  return [badge("ready", "good")];
}

/** Sends only what was changed. @param {Account} account @param {Change} change */
function edit(account, change) {
  const { cli, name } = account;
  const key = input({ name: "key", type: "password", placeholder: "unchanged" });
  const url = input({ name: "url", class: "mono", value: account.url, required: true });
  const models = input({ name: "models", value: account.own_models.join(","), placeholder: "the server's own list" });
  const changed = (/** @type {HTMLInputElement} */ box) => (box.value === box.defaultValue ? undefined : box.value.trim());
  formDialog(`Edit ${cli}@${name}`, "Save", [
    account.takes_key && field("New key", key, "The account keeps its home, and its place in each fallback."),
    account.takes_url && field("URL", url, "The key is sent to this server."),
    field("Models", models, modelsHelp),
  ], async (closed) => {
    await change("accounts/update", { cli, name, key: key.value, url: changed(url), models: changed(models) }, closed);
    if (key.value || changed(url)) change("accounts/test", { cli, name }).catch((error) => toast(`Saved, but ${messageOf(error)}`, "bad"));
  });
}

/** @param {Backend[]} backends @param {Change} change */
function add(backends, change) {
  if (backends.length === 0) throw new Error("No adapter was found; see hmz doctor.");
  const cli = select(backends.map(({ name }) => option(name)), backends.find(({ error }) => !error)?.name ?? "", { name: "cli", onchange: listWays });
  const way = h("select", { name: "way", onchange: ask });
  const name = input({ name: "name", required: true, placeholder: "work" });
  const [questions, help] = [h("div", { class: "stack" }), h("span")];
  const ways = () => backends[cli.selectedIndex]?.ways ?? [];
  let answers = () => ({});
  /** @type {import("../draft.js").Draft | undefined} */
  let draft;

  function listWays() {
    fill(way, ways().map(({ name, recipe }) => option(name, recipe ? `${name} (recipe)` : name)));
    way.selectedIndex = Math.max(0, ways().findIndex((one) => !one.signs_in));
    ask();
  }
  function ask() {
    const chosen = ways()[way.selectedIndex];
    if (!chosen) return;
    const { fields, value } = questionsOf(cli.value, chosen);
    answers = value;
    help.textContent = chosen.help;
    // The answers belong to the way, so that one vendor's key is never filled in for another.
    questions.dataset["scope"] = `${cli.value} ${chosen.name}`;
    fill(questions, ...fields);
    draft?.restore(questions);
  }

  listWays();
  draft = formDialog("Add an account", "Add", [h("div", { class: "fields pair" }, field("CLI", cli), field("Way", way, help)), field("Name", name), questions],
    (closed) => change("accounts", { cli: cli.value, name: name.value.trim(), ...answers() }, closed));
}

/** @param {string} cli @param {Way} way */
function questionsOf(cli, way) {
  const by = way.recipe ? { recipe: way.name } : { way: way.name };
  if (way.signs_in) {
    const home = input({ name: "home", class: "mono", required: true });
    const help = ["A new sign-in needs a terminal: ", h("code", {}, `hmz account add ${cli}@NAME`), ", or the accounts in the menus of ", h("code", {}, "hmz")];
    return { fields: [field("A folder that is signed in already", home, help)], value: () => ({ ...by, home: home.value.trim() }) };
  }
  const asks = way.asks.map((ask) => ({
    ask, box: input({ name: ask.variable, type: ask.secret ? "password" : "text", placeholder: ask.default, required: !ask.optional && !ask.default }),
  }));
  const variables = variableRows("password");
  const models = input({ name: "models", placeholder: way.models.join(",") || "the server's own list", required: way.recipe && way.models.length === 0 });
  return {
    fields: [asks.map(({ ask, box }) => field(ask.prompt, box, ask.variable)), way.free && group("Variables", variables.element), field("Models", models, modelsHelp)],
    value: () => ({
      ...by, models: models.value.trim(),
      answers: { ...filled(asks.map(({ ask, box }) => [ask.variable, box])), ...variables.value() },
    }),
  };
}
