import { get } from "../api.js";
import { confirm, h, messageOf, toast } from "../dom.js";
import { action, check, field, formDialog, input, section } from "../forms.js";

/** @typedef {{server: string, enabled: boolean | null, status: string, sent: string, withheld: string}} Reports */

/** @param {Reports} now @param {import("../pages/settings.js").Change} change */
function reports(now, change) {
  if (!now.server) return section("Error reports", now.status);
  const box = h("input", { type: "checkbox", name: "reports", checked: now.enabled === true });
  box.onchange = () => change("settings/reports", { enabled: box.checked }).catch((error) => {
    box.checked = now.enabled === true;
    toast(messageOf(error), "bad");
  });
  return section("Error reports", now.status, check(box, "Report hmz's own faults"),
    h("p", { class: "small" }, now.sent), h("p", { class: "small" }, now.withheld));
}

/** @type {import("../pages/settings.js").Tab} */
export async function general(change, signal) {
  const now = /** @type {{workspace: string, version: string, details: boolean, notify: string, reports: Reports}} */ (await get("settings", {}, signal));
  const details = h("input", { type: "checkbox", name: "details", checked: now.details });
  details.onchange = () => change("settings", { details: details.checked }).catch((error) => {
    details.checked = now.details;
    toast(messageOf(error), "bad");
  });

  function setNotify() {
    const command = input({ name: "notify", class: "mono", required: true, "data-secret": true });
    formDialog("Notify", "Save", [field("Command", command, "It gets the event as JSON on stdin.")], () => change("settings", { notify: command.value }));
  }

  const forgets = "The flows will need setting up again. The runs and .hmz/defaults.yaml stay.";
  return [
    section("Transcripts", "", check(details, "Show details", "Tool calls and reasoning, in the terminal interface.")),
    section("Notify", "A command to run when a run ends, asks or meets a limit. Its arguments are not shown, since they may be secret.",
      h("div", { class: "row" }, now.notify ? h("code", { class: "grow clip" }, now.notify) : h("span", { class: "grow muted" }, "No command"),
        now.notify && action("Remove", "danger", async () => (await confirm("Remove the notify command?", now.notify, "Remove")) && change("settings", { notify: "" })),
        action(now.notify ? "Replace" : "Set a command", "", setNotify))),
    reports(now.reports, change),
    section("Workspace", "hmz remembers the last flow that ran here, and how each was set up.",
      h("div", { class: "row" }, h("code", { class: "grow clip", title: now.workspace }, now.workspace),
        action("Forget", "danger", async () => (await confirm("Forget this workspace?", forgets, "Forget")) && change("settings/forget", {})))),
    h("p", { class: "muted small" }, `hmz ${now.version}`),
  ];
}
