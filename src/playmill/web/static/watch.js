// `playmill watch`: a list of runs, and the chosen ones side by side. The address holds the choice.
import { Dream } from "./dream.js";
import { Charts, Run, facts, strengthOf } from "./metrics.js";
import { api, badge, clock, fill, frame, h, percent, poll, refill, short } from "./page.js";
import { Replay } from "./replay.js";

const MOST_CHOSEN = 6;
const ALARM = "the Q head and the policy disagree, at a cost. One of them may be broken.";

const address = new URLSearchParams(location.hash.slice(1));
const chosen = new Map();
const charts = new Charts();
const [list, toggles, headlines, media, settings] = ["div.list", "div.row", "div.stack", "div.stack", "div"].map((kind) => h(kind));
let axis = address.get("by") === "step" ? "step" : "seconds";
let wanted = address.getAll("run");
let stale = true;

function choose(names, by = axis) {
  [wanted, axis, stale] = [names.slice(-MOST_CHOSEN), by, true];
  history.replaceState(null, "", `#${new URLSearchParams([...wanted.map((name) => ["run", name]), ["by", axis]])}`);
  refresh();
}

async function opened({ name, subject, learner, status }) {
  const used = [...chosen.values()].map((run) => run.colour);
  const colour = Array.from({ length: MOST_CHOSEN }, (_, place) => `var(--series-${place})`).find((each) => !used.includes(each));
  const run = new Run(`runs/${encodeURIComponent(name)}`, name, colour);
  chosen.set(name, run);
  run.views = [subject === "racing" && new Replay(run, status !== "training"), learner === "dreamer" && new Dream(run)].filter(Boolean);
  run.settings = await api(`${run.path}/settings`).catch(() => ({}));
}

async function update() {
  const { runs } = await api("runs");
  const exists = (name) => runs.some((run) => run.name === name);
  if (!wanted.some(exists) && !location.hash.startsWith("#by=")) wanted = runs.slice(0, 1).map((run) => run.name);
  const shown = runs.filter((run) => wanted.includes(run.name)).slice(0, MOST_CHOSEN);
  for (const name of chosen.keys()) if (!shown.some((run) => run.name === name)) stale = chosen.delete(name);
  const fresh = shown.filter((run) => !chosen.has(run.name));
  await Promise.all(fresh.map(opened));
  for (const { name, error } of shown) chosen.get(name).error = error;
  const own = [...chosen.values()];
  const changed = await Promise.all(own.map((run) => run.update()));
  refill(list, [runs.map(({ updated, ...run }) => run), wanted], () => runs.map(entry));
  refill(toggles, axis, () => [["seconds", "By time"], ["step", "By step"]].map(toggle));
  refill(headlines, [own.map((run) => [run.name, run.status, run.cursor, run.error]), runs.length > 0], () =>
    own.length ? own.map(headline) : welcome(runs),
  );
  if (stale || fresh.length) {
    fill(media, own.flatMap((run) => run.views.map((view) => view.element)));
    fill(settings, own.length > 0 && comparison(own));
  }
  if (stale || changed.includes(true)) charts.show(own, axis);
  for (const view of own.flatMap((run) => run.views)) view.update();
  [stale, media.hidden] = [false, !media.children.length];
}

const toggle = ([by, title]) =>
  h("button.toggle", { "aria-pressed": axis === by, "data-key": by, onclick: () => choose(wanted, by) }, title);

function entry({ name, subject, learner, status, newest }) {
  const onchange = ({ target }) => choose(target.checked ? [...wanted, name] : wanted.filter((each) => each !== name));
  return h(
    "label.entry",
    { colour: chosen.get(name)?.colour ?? "var(--accent)" },
    h("input", { type: "checkbox", checked: chosen.has(name), "data-key": name, onchange }),
    h("strong", {}, name),
    badge(newest["q/alarm"] ? "alarm" : status),
    h("span.faint", {}, [subject, learner, strengthOf(newest)?.join(" ").toLowerCase()].filter(Boolean).join(" · ")),
    status === "training" && h("progress", { value: newest.progress ?? 0, "aria-label": "Budget spent" }),
  );
}

const welcome = (runs) =>
  runs.length
    ? h("p.panel", {}, "Tick the runs to show.")
    : h("p.panel", {}, "There are no runs here yet. One will appear when you start it: ", h("code", {}, "playmill train lost-cities"));

function headline({ name, colour, status, newest, endings, error, settings }) {
  const { step = 0, seconds = 0, progress } = newest;
  const [strength, opponent] = [strengthOf(newest), settings["evaluation.against"]?.split(", ").at(-1)];
  if (strength?.[0] === "Win rate" && opponent) strength[0] = `Wins against ${opponent}`;
  const most = Math.max(...Object.values(endings));
  return h(
    "section.panel.stack",
    { colour },
    h("div.row", {}, h("h2", {}, h("span.swatch"), name), badge(status)),
    error && h("p.notice", {}, error),
    newest["q/alarm"] > 0 && h("p.notice", {}, h("strong", {}, "Alarm: "), ALARM),
    facts([
      strength,
      ["Time", clock(seconds)],
      ["Steps", short(step)],
      seconds > 0 && ["Steps a second", short(step / seconds)],
      progress < 1 && ["Budget spent", percent(progress)],
      "live/ticks" in newest && ["Overruns", `${short(newest["live/overruns"])} of ${short(newest["live/ticks"])}`],
    ]),
    most > 0 && h("h3", {}, "Why episodes ended"),
    most > 0 &&
      h("div.bars", {}, Object.entries(endings).map(([cause, count]) => [
        h("span", {}, cause.replaceAll("_", " ")),
        h("progress", { value: count, max: most, "aria-hidden": true }),
        h("strong", {}, count),
      ])),
  );
}

function comparison(runs) {
  const several = runs.length > 1;
  const keys = [...new Set(runs.flatMap((run) => Object.keys(run.settings)))];
  const shown = keys.filter((key) => !several || runs.some((run) => run.settings[key] !== runs[0].settings[key]));
  const table = h(
    "table",
    {},
    h("thead", {}, h("tr", {}, h("th", {}, "Setting"), runs.map(({ name, colour }) => h("th", {}, h("span.swatch", { colour }), name)))),
    h("tbody", {}, shown.map((key) => h("tr", {}, h("td", {}, h("code", {}, key)), runs.map((run) => h("td", {}, run.settings[key] ?? "–"))))),
  );
  const title = several ? `Settings that differ (${shown.length})` : "Settings";
  return h("details.panel", { open: several && shown.length <= 12 }, h("summary", {}, title), h("div.scrolls", {}, table));
}

frame(
  "watch",
  h("nav.panel.stack", { "aria-label": "Runs" }, h("h2", {}, "Runs"), list, toggles),
  h("div.stack", {}, headlines, settings, media, charts.element),
);
const refresh = poll(update, 3);
