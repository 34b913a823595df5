// Resuming a run, as it was or with other params.

import { h } from "../dom.js";
import { field, formDialog, input } from "../forms.js";
import { once, runPath } from "./parts.js";

/** @typedef {import("./feed.js").Feed} Feed */

/** Returns the handlers of the two buttons. @param {Feed} feed */
export function resuming(feed) {
  /** @param {Record<string, string>} params */
  const resume = async (params) => (location.hash = `#/${runPath((await feed.direct("held/resume", { params })).name)}`);
  const mend = () => {
    const boxes = Object.entries(feed.run.params).map(([name, value]) => ({ name, box: input({ name, value: typed(value) }) }));
    const shown = boxes.map(({ box }) => box.value); // an input drops line breaks, so compare with what it took
    const changed = () => Object.fromEntries(boxes.filter(({ box }, i) => box.value !== shown[i]).map(({ name, box }) => [name, box.value]));
    const about = h("p", { class: "muted" }, "What has been done stands. The new values count from there on.");
    formDialog("Resume with other params", "Resume with these", [about, ...boxes.map(({ name, box }) => field(name, box))], () => resume(changed()));
  };
  return { resume: once(() => resume({})), mend };
}

/** A param's value as a person would type it. @param {unknown} value */
function typed(value) {
  return typeof value === "string" ? value : value === null ? "" : JSON.stringify(value);
}
