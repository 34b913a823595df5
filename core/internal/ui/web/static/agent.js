// The four fields that choose an agent.

import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { field, option, select, suggesting } from "./forms.js";

/** @import {Agent, Backend} from "./types.js" */

/**
 * @param {Backend[]} backends
 * @param {{chosen?: Agent, none?: string, unfit?: Record<string, string>, anyModel?: string}} terms
 *   none names the choice of no CLI, which without it is not allowed
 */
export function agentFields(backends, { chosen, none, unfit = {}, anyModel = "default" }) {
  const clis = backends.map(({ name, error }) => {
    const fault = unfit[name] || error;
    return h("option", { value: name, title: fault, disabled: Boolean(fault) }, fault ? `${name} (${error ? "not ready" : "does not fit"})` : name);
  });
  // A saved choice stays on show although its CLI is not ready, so that saving the form does not drop it.
  if (chosen?.cli) {
    const at = clis.findIndex(({ value }) => value === chosen.cli);
    const own = at >= 0 ? clis[at] : clis[clis.push(option(chosen.cli)) - 1];
    if (own) own.disabled = false;
  }
  const cli = select([option("", none ?? "Choose…"), ...clis], chosen?.cli ?? "", { name: "cli", required: !none, onchange: () => follow() });
  const account = h("select", { name: "account" });
  const model = suggesting({ name: "model", placeholder: anyModel, onfocus: suggestModels });
  const effort = suggesting({ name: "effort", placeholder: "default" });
  let asked = "";

  /** The other three belong to the CLI. @param {Agent} [kept] */
  function follow(kept) {
    const backend = backends.find(({ name }) => name === cli.value);
    const accounts = new Set([...(backend?.accounts ?? []), kept?.account ?? ""].filter(Boolean));
    fill(account, option("", "own sign-in"), [...accounts].map((name) => option(name)));
    [account.value, model.box.value, effort.box.value] = [kept?.account ?? "", kept?.model ?? "", kept?.effort ?? ""];
    effort.suggest(backend?.efforts.filter((name) => name !== "*") ?? []);
    account.disabled = model.box.disabled = !cli.value;
    effort.box.disabled = !backend?.efforts.length && !effort.box.value;
  }

  // Only on focus, since the answer may take a CLI's start or a server's reply.
  async function suggestModels() {
    const whose = `${cli.value}@${account.value}`;
    if (asked === whose) return;
    asked = whose;
    model.suggest([]);
    const { models } = await post("accounts/models", { cli: cli.value, name: account.value }).catch(() => ({ models: [] })); // a name can still be typed
    if (asked === whose) model.suggest(models);
  }

  follow(cli.value ? chosen : undefined);
  return {
    element: h("div", { class: "fields" }, field("CLI", cli), field("Account", account), field("Model", model.parts), field("Effort", effort.parts)),
    /** @returns {Agent} */
    value: () => ({ cli: cli.value, account: account.value, model: model.box.value.trim(), effort: effort.box.value.trim() }),
  };
}
