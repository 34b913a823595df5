// A run's page: #/runs/NAME[/TAB[/STEP]]. #/live leads to the live run, or lists them.

import { get } from "../api.js";
import { h, sheet } from "../dom.js";
import { changes } from "../run/changes.js";
import { desk } from "../run/desk.js";
import { details } from "../run/details.js";
import { Feed } from "../run/feed.js";
import { firstLine, runPath } from "../run/parts.js";
import { rail } from "../run/rail.js";
import { summary } from "../run/summary.js";
import { timeline } from "../run/timeline.js";
import { Transcript } from "../run/transcript.js";
import { render as list } from "./runs.js";

await Promise.all(["/pages/run.css", "/run/transcript.css"].map(sheet));

/** @type {import("../app.js").Page["render"]} */
export async function render(root, { path: [name, tab = "transcript", step] }, signal) {
  if (!name) {
    const { runs } = await get("held", {}, signal);
    return runs.length === 1 ? location.replace(`#/${runPath(runs[0].name)}`) : list(root, { path: [], query: new URLSearchParams({ status: "running" }) }, signal);
  }
  const feed = new Feed(await get(runPath(name), {}, signal), signal);
  const latest = await feed.read("events");

  /** @type {import("../run/types.js").Go} */
  const go = (tab, step) => {
    for (const [name, { node }] of Object.entries(panels)) node.hidden = name !== tab;
    for (const button of tabs.children) button.ariaCurrent = button.getAttribute("data-tab") === tab ? "page" : null;
    if (!document.activeElement?.checkVisibility()) /** @type {HTMLElement | null} */ (tabs.querySelector("[aria-current]"))?.focus();
    history.replaceState(null, "", `#/${runPath(feed.run.name, tab, ...(step && tab === "changes" ? [step] : []))}`);
    panels[tab].show(step);
  };
  const transcript = new Transcript(feed, go, latest);
  const side = rail(feed, transcript, go);
  /** @type {Record<string, import("../run/types.js").Panel>} */
  const panels = {
    transcript: {
      node: h("div", { class: "talk" }, h("div", { class: "card flush thread" }, transcript.node, desk(feed)), side.node),
      show(number = 0) {
        const step = feed.steps.get(number);
        return step ? transcript.jump(step.offset, step.agent === transcript.agent ? step.agent : "").then(side.draw) : transcript.paint();
      },
    },
    timeline: timeline(feed, go),
    changes: changes(feed, go),
    details: details(feed),
  };
  const tabs = h("nav", { class: "tabs", "aria-label": "Views of the run" },
    Object.keys(panels).map((tab) => h("button", { "data-tab": tab, onclick: () => go(tab) }, tab[0].toUpperCase() + tab.slice(1))));
  feed.onUnseen = () => {
    const asks = Boolean(feed.status?.questions?.length);
    tabs.classList.toggle("asks", asks);
    document.title = `${asks ? "Question · " : ""}${firstLine(feed.run.task).slice(0, 60) || feed.run.flow} · hmz`;
  };
  feed.watchers.push(feed.onUnseen);
  root.classList.add("run");
  root.append(summary(feed), tabs, ...Object.values(panels).map((panel) => panel.node));
  feed.follow(latest.to);
  go(Object.hasOwn(panels, tab) ? tab : "transcript", Number(step) || undefined);
}
