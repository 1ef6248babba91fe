"""Lost Cities in lists of card names, straight from the rule book: the truth that the bit sets must match."""

import copy


def value(card):
    return 0 if card[1] == "X" else int(card[1:])


class SlowRound:
    """It learns each card drawn from the deck from the game under test, and checks that the deck held it."""

    def __init__(self, options, hands, starter):
        self.options, self.hands, self.player = options, [list(hand) for hand in hands], starter
        colours = "RGBYWP"[: options.colours]
        kinds = ["X"] * options.wagers + [str(number) for number in range(2, options.ranks + 2)]
        self.deck = [colour + kind for colour in colours for kind in kinds]
        for hand in hands:
            assert len(hand) == options.hand_size
            for card in hand:
                self.deck.remove(card)
        self.piles = {colour: [] for colour in colours}
        self.expeditions = [copy.deepcopy(self.piles), copy.deepcopy(self.piles)]
        self.shown, self.phase, self.discarded_on, self.turns = [[], []], "card", None, 0

    @property
    def over(self):
        return not self.deck or self.turns == self.options.max_turns

    def legal(self):
        if self.phase == "draw":
            return {"draw deck"} | {
                f"draw {c}" for c, pile in self.piles.items() if pile and c != self.discarded_on
            }
        hand, mine = self.hands[self.player], self.expeditions[self.player]
        fits = [
            card
            for card in hand
            if all(value(laid) == 0 or value(laid) < value(card) for laid in mine[card[0]])
        ]
        return {f"discard {card}" for card in hand} | {f"play {card}" for card in fits}

    def apply(self, action, drawn):
        verb, card = action.split()
        if verb != "draw":
            self.hands[self.player].remove(card)
            if card in self.shown[self.player]:
                self.shown[self.player].remove(card)
            (self.expeditions[self.player] if verb == "play" else self.piles)[card[0]].append(card)
            self.phase, self.discarded_on = "draw", card[0] if verb == "discard" else None
            return
        if card == "deck":
            self.deck.remove(drawn or self.deck[0])
        else:
            drawn = self.piles[card].pop()
            self.shown[self.player].append(drawn)
        self.hands[self.player].append(drawn)
        self.player, self.phase, self.turns = 1 - self.player, "card", self.turns + 1

    def score(self, seat):
        total = 0
        for cards in filter(None, self.expeditions[seat].values()):
            total += (sum(map(value, cards)) - self.options.cost) * (
                1 + sum(card[1] == "X" for card in cards)
            )
            total += self.options.bonus if len(cards) >= self.options.bonus_cards else 0
        return total
