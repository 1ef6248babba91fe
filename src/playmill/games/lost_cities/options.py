"""The rule options of Lost Cities."""

from typing import Self

from pydantic import Field, model_validator

from playmill.settings import Settings


class Options(Settings):
    colours: int = Field(5, ge=2, le=6)
    """Expeditions; the current retail edition has 6."""
    ranks: int = Field(9, ge=1, le=12)
    """Numbered cards of each colour, from 2 upwards."""
    wagers: int = Field(3, ge=0, le=4)
    """Wager cards of each colour."""
    hand_size: int = Field(8, ge=1, le=40)
    """Cards in each hand."""
    cost: int = Field(20, ge=0, le=1000)
    """What opening an expedition costs."""
    bonus: int = Field(20, ge=0, le=1000)
    """Points for a long expedition, not multiplied by wagers."""
    bonus_cards: int = Field(8, ge=1, le=100)
    """Cards, wagers included, that earn the bonus."""
    max_turns: int = Field(200, ge=1, le=10_000)
    """A round ends after this many turns, scored as it stands."""
    rounds: int = Field(1, ge=1, le=100)
    """Rounds in a match; the boxed match is 3. The leader starts the next round."""

    @property
    def cards(self) -> int:
        return self.colours * (self.ranks + self.wagers)

    @model_validator(mode="after")
    def _leaves_a_deck(self) -> Self:
        if self.cards <= 2 * self.hand_size:
            raise ValueError(
                f"hand_size: two hands of {self.hand_size} leave no deck, since these colours, ranks and "
                f"wagers make only {self.cards} cards"
            )
        return self
