// A run's metrics as they come in, and the charts of one or more runs.
import { Chart } from "./chart.js";
import { api, clock, fill, h, percent, short } from "./page.js";

const MOST_ROWS = 2500;
const seconds = (each) => `${+each.toFixed(2)}\u00a0s`;
export const AXES = { seconds: { format: clock, timed: true }, step: { format: short } };

// For each section: a metric, its title, and how to draw it. Other metrics are charted on request.
const KNOWN = {
  Strength: [
    ["eval/exploitability", "Exploitability", { log: true }],
    ["eval/win_rate", "Win rate", { format: percent }],
    ["eval/margin", "Margin"],
    ["winner/best_lap", "Best lap", { format: seconds }],
    ["winner/score", "Winner's score"],
    ["population/mean_score", "Population's mean score"],
    ["winner/return", "Winner's return"],
    ["eval/return", "Return"],
    ["eval/score", "Score"],
    ["eval/clean_lap_rate", "Clean laps", { format: percent, fromZero: true }],
    ["live/lap_s", "Last lap", { format: seconds }],
    ["episode/return", "Return in training"],
  ],
  Speed: [
    ["steps_per_second", "Steps a second", { fromZero: true }],
    ["live/overruns", "Ticks that overran", { fromZero: true }],
    ["actor/p99_ms", "Slowest 1% of decisions", { note: "ms", fromZero: true }],
  ],
  "Q head and policy": [
    ["q/agreement", "Agreement", { format: percent, fromZero: true, chance: "q/chance" }],
    ["q/value_gap", "Value gap", { fromZero: true, chance: "q/chance_gap" }],
    ["q/loss", "Q loss"],
  ],
  Losses: [["policy/entropy", "Entropy"]],
};

/** The first of a run's measures of strength, as [title, value]. */
export function strengthOf(values) {
  const [key, title, { format = short } = {}] = KNOWN.Strength.find(([key]) => values[key] != null) ?? [];
  return key && [title, format(values[key])];
}

export class Run {
  /** `path` is the start of its routes. */
  constructor(path, name, colour) {
    Object.assign(this, { path, name, colour, rows: [], cursor: "", newest: {}, generations: [], endings: {} });
  }

  /** Gives whether there is anything new to chart. */
  async update() {
    // From the start again, a long run comes evenly thinned.
    const cursor = this.rows.length > MOST_ROWS ? "" : this.cursor;
    const { rows, follows, ...facts } = await api(`${this.path}/metrics?cursor=${cursor}`);
    const changed = facts.cursor !== this.cursor;
    Object.assign(this, facts, { rows: follows ? this.rows.concat(rows) : rows });
    this.newest = Object.assign(follows ? this.newest : {}, ...rows);
    return changed;
  }

  points(key, axis) {
    const rows = this.rows.filter((row) => Number.isFinite(row[key]) && Number.isFinite(row[axis]));
    return rows.map((row) => [row[axis], row[key]]);
  }

  alarms(axis) {
    const spans = [];
    let before = 0;
    for (const [x, on] of this.points("q/alarm", axis)) {
      if (on && !before) spans.push([x, x]);
      if (on) spans.at(-1)[1] = x;
      before = on;
    }
    return spans;
  }
}

export class Charts {
  /** With `only`, just that section. */
  constructor(only) {
    Object.assign(this, { only, charts: new Map(), sections: h("div.stack"), more: h("div.charts") });
    this.details = h("details", { ontoggle: () => this.show(this.runs, this.axis) }, h("summary", {}, "Other metrics"), this.more);
    this.element = h("div.stack", {}, this.sections, this.details);
    this.details.hidden = true;
  }

  show(runs, axis) {
    Object.assign(this, { runs, axis });
    const keys = new Set(runs.flatMap((run) => Object.keys(run.newest)));
    const losses = [...keys].filter((key) => key.startsWith("loss/")).map((key) => [key, key.slice(5).replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase())]);
    const sections = Object.entries({ ...KNOWN, Losses: [...losses, ...KNOWN.Losses] })
      .map(([title, charts]) => [title, charts.filter(([key]) => keys.has(key))])
      .filter(([title, charts]) => charts.length && (this.only ?? title) === title);
    const charted = new Set([...Object.keys(AXES), ...sections.flatMap(([, charts]) => charts.map(([key]) => key))]);
    const others = this.details.open ? [...keys].filter((key) => !charted.has(key)).sort() : [];
    const drawn = sections.map(([title, charts]) => [title, charts.map((each) => this.chart(...each))]);
    const more = others.map((key) => this.chart(key, key));
    // Placed anew only when the set changes, or a chart would lose the focus.
    const layout = JSON.stringify([...charted, others]);
    if (layout === this.layout) return;
    this.layout = layout;
    const parts = drawn.map(([title, charts]) => [!this.only && h("h2", {}, title), h("div.charts", {}, charts)]);
    this.details.hidden = this.only || !drawn.length;
    fill(this.more, more);
    fill(this.sections, parts);
  }

  chart(key, title, { chance, ...style } = {}) {
    if (!this.charts.has(key)) this.charts.set(key, new Chart(title, style));
    const [chart, axis] = [this.charts.get(key), this.axis];
    const series = this.runs.flatMap((run) => [
      { colour: run.colour, points: run.points(key, axis), alarms: chance ? run.alarms(axis) : [] },
      ...(chance ? [{ colour: run.colour, points: run.points(chance, axis), dashed: true, label: "chance" }] : []),
    ]);
    chart.show(series, AXES[axis]);
    return chart.element;
  }
}

export const facts = (pairs) =>
  h("dl.facts", {}, pairs.filter(Boolean).map(([name, value]) => h("div", {}, h("dt.faint", {}, name), h("dd", {}, value))));
