// A board for any game: what the player knows, and a button for each legal move.
import { h } from "./page.js";

const isGrid = (rows) =>
  Array.isArray(rows) &&
  rows.length > 2 &&
  rows.every((row) => Array.isArray(row) && row.length === rows[0].length && row.every((cell) => typeof cell !== "object"));

function shown(value) {
  if (value == null || value.length === 0) return h("span.faint", {}, "none");
  if (isGrid(value)) return h("table.cells", {}, value.map((row) => h("tr", {}, row.map((cell) => h("td", {}, String(cell))))));
  if (Array.isArray(value)) return h("div.row", {}, value.map(shown));
  if (typeof value !== "object") return h("span.chip", {}, String(value));
  return h("dl", {}, Object.entries(value).map(([key, each]) => [h("dt", {}, key.replaceAll("_", " ")), h("dd", {}, shown(each))]));
}

export class PlainBoard {
  keys = [["1–9", "make that move"]];

  constructor(move) {
    this.move = move;
  }

  words = (action) => action;
  prompt = () => "Your turn.";
  animate = (_, change) => change();

  press(key, { legal }) {
    if (legal[key - 1]) this.move(legal[key - 1]);
  }

  draw({ view, legal, seat, opponent }, prompt) {
    const button = (action) => h("button", { "data-move": action, onclick: () => this.move(action) }, action);
    const title = h("h2", {}, `You move ${seat ? "second" : "first"}, against ${opponent}`);
    return h("div.plain.stack", {}, title, shown(view), prompt, h("div.row.prompt", {}, legal.map(button)));
  }
}
