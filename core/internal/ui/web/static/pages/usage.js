// #/usage?days=N charts what the turns of all workspaces consumed.

import { get } from "../api.js";
import { columns, ranking } from "../chart.js";
import { empty, failure, fill, h, heading, sheet } from "../dom.js";
import { cost, count, plural } from "../format.js";
import { option, select, table } from "../forms.js";

/** @import {Figures, Row, Usage} from "../types.js" */

await sheet("/pages/usage.css");

/** @param {Figures} f */
const tokens = (f) => f.input + f.output + f.cached;

/** A sum that lacks some turns' cost is only a floor. @param {Figures} f */
function spent(f) {
  if (f.turns === 0) return "nothing";
  return (f.cost !== null && f.unpriced > 0 ? "≥ " : "") + cost(f.cost);
}

/** @param {Row} day */
function dated(day) {
  return { ...day, name: new Date(`${day.name}T12:00`).toLocaleDateString(undefined, { month: "short", day: "numeric" }) };
}

/** @type {import("../app.js").Page["render"]} */
export async function render(root, { query }, signal) {
  const period = query.get("days") || "30";
  const days = select([...new Set(["7", "30", "90", "365", period])].map((n) => option(n, `Last ${plural(Number(n), "day")}`)), period, { "aria-label": "Period" });
  let usage = /** @type {Usage} */ (await get("usage", { days: days.value }, signal));
  const measure = select([option("cost", "Cost"), option("tokens", "Tokens")], usage.total.cost ? "cost" : "tokens", { "aria-label": "Measure", onchange: draw });
  const grouping = select([option("days", "By day"), option("models", "By model"), option("accounts", "By account")], "days", { "aria-label": "Rows of the table", onchange: drawTable });
  const [body, figures] = [h("div", { class: "stack" }), h("div")];

  function drawTable() {
    const rows = { days: usage.days.filter((day) => day.turns > 0).reverse(), models: usage.models, accounts: usage.accounts }[grouping.value] ?? [];
    const number = (/** @type {number} */ n) => n.toLocaleString("en-US");
    fill(figures, table([[{ days: "Day", models: "Model" }[grouping.value] ?? "Account", "name"], ["Turns", "number"], ["Input", "number roomy"], ["Cached", "number roomy"], ["Output", "number"], ["Cost", "number"]],
      rows.map((row) => [row.name, number(row.turns), number(row.input), number(row.cached), number(row.output), spent(row)])));
  }

  function draw() {
    const { total } = usage;
    if (total.turns === 0) return fill(body, empty("No turns in this period", h("a", { href: "#/start" }, "Start a run")));
    const money = measure.value === "cost";
    /** @param {Row} row */
    const point = (row) => ({ label: row.name, value: money ? (row.cost ?? 0) : tokens(row), text: money ? spent(row) : count(tokens(row)), partial: money && row.unpriced > 0 });
    /** @param {string} label @param {string} value @param {string} note */
    const tile = (label, value, note) => h("div", { class: "card" }, h("span", { class: "muted small" }, label), h("b", {}, value), h("span", { class: "muted small" }, note));
    const what = money ? "Cost" : "Tokens";
    drawTable();
    fill(body,
      h("div", { class: "totals" },
        tile("Cost", spent(total), total.unpriced > 0 ? `${plural(total.unpriced, "turn")} unpriced` : "at list price"),
        tile("Turns", count(total.turns), `in ${plural(usage.runs, "run")}`),
        tile("Input tokens", count(total.input + total.cached), `${count(total.cached)} cached`),
        tile("Output tokens", count(total.output), `${count(total.output / total.turns)} a turn`)),
      columns(`${what} by day`, usage.days.map(dated).map(point), money ? (n) => (Number.isInteger(n) ? `$${count(n)}` : `$${n.toFixed(n < 0.01 ? 3 : 2)}`) : count),
      money && total.unpriced > 0 && h("p", { class: "muted small" }, "A ring marks a day with turns whose cost is not known. Give their models a price under prices in settings.yaml."),
      h("div", { class: "halves" }, ranking(`${what} by model`, usage.models.map(point), "var(--series-2)"), ranking(`${what} by account`, usage.accounts.map(point), "var(--series-5)")),
      h("div", { class: "row" }, h("h2", { class: "grow" }, "Figures"), grouping), figures);
  }

  days.onchange = async () => {
    const asked = days.value;
    history.replaceState(null, "", `#/usage?days=${asked}`);
    try {
      const answer = await get("usage", { days: asked }, signal);
      if (days.value === asked) (usage = answer), draw();
    } catch (error) {
      fill(body, failure(error));
    }
  };
  draw();
  fill(root, heading("Usage", "Of every workspace on this machine", measure, days), body);
}
