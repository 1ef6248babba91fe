// `playmill play`: the match, the hints and the moves so far, around a game's board.
import { LostCities } from "./lost_cities.js";
import { api, field, fill, frame, h, options, percent, reporting, signed } from "./page.js";
import { PlainBoard } from "./plain_board.js";

const setup = await api("setup");
const board = new (setup.game === "lost-cities" ? LostCities : PlainBoard)((action) => send("move", { action }), draw);
const [felt, controls, match, advice, log] = ["section.panel.board", "div.row", "div", "section.panel.stack", "ol.log"].map((kind) => h(kind));
const prompt = h("div.row.prompt", { role: "status" });
const remembered = `table of ${setup.game}`;
let [table, hint, hinting, busy] = [null, null, false, false];

/** Shows the table that a request gives. */
async function change(request) {
  if (busy) return;
  busy = true;
  await reporting(async () => {
    const [next, hadFocus] = [await request(), felt.contains(document.activeElement)];
    hint = hinting && !next.round_over ? await api(`tables/${next.id}/hint`) : null;
    [table, board.picked] = [next, null];
    history.replaceState(null, "", `#${(localStorage[remembered] = table.id)}`);
    board.animate(felt, draw);
    if (hadFocus) (felt.querySelector(".primary, .deck:enabled") ?? felt.querySelector("button:enabled"))?.focus({ preventScroll: true });
  });
  busy = false;
}

const send = (route, body = {}) => change(() => api(`tables/${table.id}/${route}`, body));
const undo = () => table.can_undo && send("undo");
const switchHint = () => busy || ((hinting = !hinting), change(() => api(`tables/${table.id}`)));
const totals = () => [0, 1].map((side) => [...table.earlier, table.scores].reduce((sum, round) => sum + round[side], 0));

function draw() {
  const button = (kind, title, onclick, more = {}) => h(`${kind}.grow`, { onclick, "data-key": title, ...more }, title);
  fill(prompt, table.round_over ? outcome() : board.prompt(table));
  fill(felt, board.draw(table, prompt));
  fill(
    controls,
    button("button", "Undo", undo, { disabled: !table.can_undo }),
    button("button.toggle", "Hint", switchHint, { "aria-pressed": hinting }),
    button("button", "New game", () => dialog.showModal()),
  );
  fill(match, scoreboard());
  fill(advice, hint && hints());
  advice.hidden = !hint;
  const moves = table.moves.toReversed();
  fill(log, moves.map(({ mine, name }) => h("li", {}, h(mine ? "span.faint" : "strong", {}, mine ? "You" : table.opponent), ` ${board.words(name)}`)));
}

function outcome() {
  const [own, other] = table.match_over ? totals() : table.scores;
  const what = table.rounds === 1 ? "" : table.match_over ? " the match" : " the round";
  const score = board instanceof PlainBoard && own === -other ? `: ${signed(own)}` : `, ${own} to ${other}`;
  const text = own === other ? `A tie${score}.` : `You ${own > other ? "win" : "lose"}${what}${score}.`;
  const [title, onclick] = table.match_over ? ["Play again", start] : ["Next round", () => send("next")];
  return [h("span", {}, table.capped && "The turn limit is reached. ", text), h("button.primary", { onclick }, title)];
}

function scoreboard() {
  const row = (cell, ...texts) => h("tr", {}, texts.map((text) => h(cell, {}, text)));
  const rounds = [...table.earlier, table.scores].map((scores, index) => row("td", `${index + 1} of ${table.rounds}`, ...scores));
  const sum = table.rounds > 1 && row("th", "Total", ...totals());
  return h("table", {}, h("thead", {}, row("th", "Round", "You", table.opponent)), h("tbody", {}, rounds, sum));
}

function hints() {
  const moves = hint.moves.map(({ name, odds, margin }) =>
    h(
      "button.advice",
      { onclick: () => send("move", { action: name }), "data-key": name },
      h("span", {}, board.words(name)),
      h("progress", { value: odds, "aria-hidden": true }),
      h("span", {}, percent(Math.round(100 * odds) / 100)),
      h("span", {}, margin != null && signed(margin, 1)),
    ),
  );
  const columns = ["Move", "", "Odds", hint.margin == null ? "" : "Margin"].map((title) => h("span", {}, title));
  return [
    h("h2", {}, `As ${hint.advisor} sees it`),
    hint.margin != null && h("p", {}, "Expected margin this round: ", h("strong", {}, signed(hint.margin, 1))),
    h("div", {}, h("div.advice.faint", {}, columns), h("div.moves", {}, moves)),
  ];
}

const form = h(
  "form.stack",
  { method: "dialog", onsubmit: () => start() },
  h("h2", {}, "New game"),
  field("Opponent", h("select", { name: "opponent" }, options(setup.opponents))),
  field("Rounds", h("select", { name: "rounds" }, options([...new Set([setup.rounds, 1, 3, 10])]))),
  field("First move", h("select", { name: "first" }, options(["You", "Opponent"]))),
  h("div.row", {}, h("button.primary.grow", {}, "Deal"), h("button", { type: "button", onclick: () => dialog.close() }, "Cancel")),
);
const dialog = h("dialog.panel", {}, form);
const { elements } = form;
const deal = () => api("tables", { opponent: elements.opponent.value, rounds: +elements.rounds.value, first: elements.first.value === "You" });
const start = () => change(deal);

addEventListener("keydown", (event) => {
  if (!table || dialog.open || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const key = event.key.toUpperCase();
  (({ U: undo, H: switchHint })[key] ?? (() => board.press(key, table)))();
});

const keys = [...board.keys, ["U", "undo"], ["H", "hint"]].map(([key, use]) => h("div", {}, h("kbd", {}, key), ` ${use}`));
frame(
  board.title ?? setup.game,
  felt,
  h(
    "div.stack",
    {},
    h("section.panel.stack", {}, controls, match),
    advice,
    h("section.panel.stack", {}, h("h2", {}, "Moves"), log),
    board.help && h("p.faint", {}, board.help),
    h("div.faint.keys", {}, keys),
  ),
  dialog,
);
const last = location.hash.slice(1) || localStorage[remembered];
await change(() => (last ? api(`tables/${encodeURIComponent(last)}`).catch(deal) : deal()));
[elements.opponent.value, elements.rounds.value] = [table.opponent, table.rounds];
