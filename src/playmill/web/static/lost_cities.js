// The board of Lost Cities. It knows no rules: the server lists the legal moves, and scores.
import { calm, h, signed } from "./page.js";

const COLOURS = {
  R: ["red", "M8 1l7.5 14h-15z"],
  G: ["green", "M8 0l7 8-7 8-7-8z"],
  B: ["blue", "M8 1a7 7 0 100 14 7 7 0 000-14z"],
  Y: ["yellow", "M8 0l2.4 5.4 5.6.6-4.2 3.9 1.2 5.8-5-3-5 3 1.2-5.8L0 6l5.6-.6z"],
  W: ["white", "M2 2h12v12H2z"],
  P: ["purple", "M5.5 1h5v4.5H15v5h-4.5V15h-5v-4.5H1v-5h4.5z"],
};
const FLIGHT_MS = 260;

const symbol = (colour) => h("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: COLOURS[colour][1] }));
const cardName = (card) => `${COLOURS[card[0]][0]} ${card[1] === "X" ? "wager" : card.slice(1)}`;
const listed = (cards) => cards.map(cardName).join(", ") || "empty";

function face(card, zone, tag = "span", attributes = {}) {
  const own = { "data-card": card, "data-zone": zone, ...attributes };
  return h(`${tag}.card.${card[0]}`, own, card[1] === "X" ? "×" : card.slice(1), symbol(card[0]));
}

export class LostCities {
  title = "Lost Cities";
  keys = [["1–8", "pick a card"], ["P", "play it"], ["D", "discard it, or draw from the deck"], ["R G B Y W P", "draw from a pile"]];
  help = "Play a card on its expedition in rising order, or discard it; then draw. An expedition costs points to open, and each wager (×) adds its result once more. A bar marks the cards that you can play.";
  picked = null;

  /** `move` makes one by its name, and `redraw` draws this board again. */
  constructor(move, redraw) {
    Object.assign(this, { move, redraw });
  }

  words(action) {
    const [verb, what] = action.split(" ");
    if (verb !== "draw") return `${verb} ${cardName(what)}`;
    return what === "deck" ? "draw from deck" : `draw ${COLOURS[what][0]} pile`;
  }

  press(key, { view, legal }) {
    if (view.phase === "card" && view.hand[key - 1]) return this.pick(key - 1);
    const card = view.hand[this.picked];
    const action = view.phase === "card" ? { P: `play ${card}`, D: `discard ${card}` }[key] : `draw ${key === "D" ? "deck" : key}`;
    if (legal.includes(action)) this.move(action);
  }

  pick(place) {
    this.picked = this.picked === place ? null : place;
    this.redraw();
  }

  prompt({ view, legal }) {
    const card = view.hand[this.picked];
    if (view.phase === "draw") return legal.length > 1 ? "Draw from the deck, or from a marked pile." : "Draw from the deck.";
    if (!card) return "Your turn. Pick a card.";
    return legal.includes(`play ${card}`) ? `Play or discard the ${cardName(card)}.` : `The ${cardName(card)} can only be discarded.`;
  }

  draw(table, prompt) {
    const { view, legal, scores, opponent, options } = table;
    const unknown = Array.from({ length: options.hand_size - view.known.length }, () => h("span.card.back"));
    const theirs = { role: "img", "aria-label": `Known in their hand: ${listed(view.known)}` };
    const deck = this.target("button.place.deck", "draw deck", `Deck, ${view.deck} cards`, legal, view.deck ? h("span.card.back", {}, view.deck) : "0");
    const hand = view.hand.map((card, place) => {
      const fits = legal.includes(`play ${card}`);
      return face(card, "hand", fits ? "button.fits" : "button", {
        "aria-label": cardName(card) + (fits ? ", can be played" : ""),
        "aria-pressed": place === this.picked,
        "data-key": `hand ${place}`,
        disabled: !legal.includes(`discard ${card}`),
        onclick: () => this.pick(place),
      });
    });
    const seat = (name, score, ...more) => h("div.seat", {}, h("strong", {}, name), more, h("span.total", {}, signed(score)));
    return [
      seat(opponent, scores[1], h("div.held", theirs, view.known.map((card) => face(card, "known")), unknown)),
      h("div.lanes", {}, Object.keys(view.piles).map((colour) => this.lane(table, colour)), h("div.lane", {}, h("span"), deck)),
      seat("You", scores[0], h("div.grow", {}, prompt)),
      h("div.hand", { role: "group", "aria-label": "Your hand" }, hand),
    ];
  }

  lane({ view, seat, legal }, colour) {
    const [name, pile] = [COLOURS[colour][0], view.piles[colour]];
    const picked = view.hand[this.picked]?.[0] === colour && view.hand[this.picked];
    const [mine, theirs] = [seat, 1 - seat].map((each) => {
      const [cards, score] = [view.expeditions[each][colour], view.expedition_scores[each][colour]];
      const points = h(`span.points.${score < 0 ? "bad" : "good"}`, {}, cards.length > 0 && signed(score));
      const label = `${each === seat ? "Your" : "Their"} ${name} expedition: ${listed(cards)}; ${score} points`;
      return { label, content: [cards.map((card) => face(card, each === seat ? "mine" : "theirs")), points] };
    });
    const onPile = view.phase === "draw" ? `draw ${colour}` : `discard ${picked}`;
    const stack = [symbol(colour), pile.map((card) => face(card, "pile")), pile.length > 1 && h("span.count", {}, pile.length)];
    return h(
      `div.lane.${colour}`,
      {},
      h("div.expedition.theirs", { role: "img", "aria-label": theirs.label }, theirs.content),
      this.target("button.place", onPile, `The ${name} pile, top last: ${listed(pile)}`, legal, stack),
      this.target("button.expedition", `play ${picked}`, mine.label, legal, mine.content),
    );
  }

  /** A part of the board that is a button whenever its move is legal. */
  target(kind, action, title, legal, content) {
    const [verb, open] = [action.split(" ")[0], legal.includes(action)];
    const own = { title, "aria-label": open ? `${this.words(action)}. ${title}` : title, "data-move": open && action, disabled: !open };
    return h(kind, { ...own, onclick: () => this.move(action) }, content, open && h("span.verb", {}, verb));
  }

  /** Runs `change`, and flies each card from where it was. The opponent's follow the player's. */
  animate(board, change) {
    const cards = () => [...board.querySelectorAll("[data-card]")].map((element) => ({ element, ...element.dataset, box: element.getBoundingClientRect() }));
    const [before, wasDrawing] = [cards(), board.querySelector("[data-move='draw deck']")];
    change();
    if (calm.matches || !before.length) return;
    const take = (test) => before.splice(before.findIndex(test) >>> 0, 1)[0];
    const after = cards().map((now) => ({ ...now, stayed: take((old) => old.card === now.card && old.zone === now.zone) }));
    for (const { element, card, zone, box, stayed } of after) {
      const source = board.querySelector(zone === "hand" ? ".deck" : ".held");
      const from = (stayed ?? take((old) => old.card === card))?.box ?? source.getBoundingClientRect();
      const [x, y] = [from.x + from.width / 2 - box.x - box.width / 2, from.y + from.height / 2 - box.y - box.height / 2];
      const delay = wasDrawing && !stayed && zone !== "hand" ? FLIGHT_MS * (zone === "known" ? 2 : 1) : 0;
      const start = { transform: `translate(${x}px, ${y}px)`, zIndex: stayed ? 0 : 5, opacity: delay ? 0 : 1, offset: 0 };
      if (Math.hypot(x, y) > 2) element.animate([start], { duration: FLIGHT_MS, delay, easing: "ease-out", fill: "backwards" });
    }
  }
}
