"""Connect Four: drop discs into seven columns, and be the first with four in a line."""

import numpy as np

from playmill.kit import FEATURES, NOBODY, Discrete, Game, Observation, Record, Rules  # isort: skip
from playmill.kit import pay, rule, spread_bits, state_of  # isort: skip

# A set of cells is a whole number. Each column has six bits, from the bottom up, and a spare one that keeps
# lines from wrapping round into the next.
COLUMNS, ROWS, STRIDE = 7, 6, 7
BOTTOM = sum(1 << STRIDE * column for column in range(COLUMNS))
BOARD = BOTTOM * (2**ROWS - 1)
ODD_ROWS = BOTTOM * 0b010101
PLANE, FACTS, LANES = 48, 8, 8
SIDE = 2 * PLANE + FACTS * LANES

STATE = state_of(discs=(np.int64, 2), moves=int, over=bool)


@rule
def reset(state: Record, params: Record) -> None:
    """A state starts as zeros, and that is an empty board."""


@rule
def player(state: Record, params: Record) -> int:
    return NOBODY if state.over else state.moves % 2


@rule
def open_cells(state: Record) -> int:
    """The lowest empty cell of each column."""
    return ((state.discs[0] | state.discs[1]) + BOTTOM) & BOARD


@rule
def in_column(cells: int, column: int) -> int:
    return cells & (2**ROWS - 1) << STRIDE * column


@rule
def winning_cells(discs: int) -> int:
    """Those that would make four with three of these discs."""
    cells = (discs << 1) & (discs << 2) & (discs << 3)
    for step in STRIDE - 1, STRIDE, STRIDE + 1:
        before, after = (discs << step) & (discs << 2 * step), (discs >> step) & (discs >> 2 * step)
        cells |= before & (discs << 3 * step | discs >> step) | after & (discs >> 3 * step | discs << step)
    return cells & BOARD


@rule
def legal(state: Record, params: Record, mask: np.ndarray) -> None:
    for column in range(COLUMNS):
        mask[column] = in_column(open_cells(state), column) != 0


@rule
def step(state: Record, params: Record, column: int, rewards: np.ndarray) -> None:
    seat, cell = state.moves % 2, in_column(open_cells(state), column)
    won = winning_cells(state.discs[seat]) & cell != 0
    state.discs[seat] |= cell
    state.moves += 1
    state.over = won or state.moves == COLUMNS * ROWS
    if won:
        pay(rewards, seat, 1)


@rule
def observe(state: Record, params: Record, seat: int, out: np.ndarray) -> None:
    """For each side: its discs, its threats, and what a disc in each column would do for it."""
    taken, landing = state.discs[0] | state.discs[1], open_cells(state)
    for side in range(2):
        discs, facts = state.discs[seat ^ side], out[side * SIDE + 2 * PLANE :]
        threats = winning_cells(discs) & ~taken
        for first in range(0, PLANE, 16):
            spread_bits(out, side * SIDE + first, discs >> first)
            spread_bits(out, side * SIDE + PLANE + first, threats >> first)
        # With an empty eighth column, the compiler does them all at once in vector registers.
        for column in range(LANES):
            cell = in_column(landing, column)
            after = winning_cells(discs | cell) & ~(taken | cell)
            new, at_once = after & ~threats, after & (landing + cell)
            facts[column] = cell & threats != 0
            facts[LANES + column] = cell << 1 & threats != 0
            facts[2 * LANES + column] = new & ODD_ROWS != 0
            facts[3 * LANES + column] = new & ~ODD_ROWS != 0
            facts[4 * LANES + column] = new & (new - 1) != 0  # several
            facts[5 * LANES + column] = after & after >> 1 != 0  # one above another
            facts[6 * LANES + column] = at_once != 0
            facts[7 * LANES + column] = at_once & (at_once - 1 | after >> 1) != 0  # too many to block


def view(state: Record, params: Record, seat: int) -> dict[str, object]:
    def mark(cell: int) -> str:
        return "●" if state.discs[seat] >> cell & 1 else "○" if state.discs[1 - seat] >> cell & 1 else "·"

    return {"board": [[mark(STRIDE * x + y) for x in range(COLUMNS)] for y in reversed(range(ROWS))]}


GAME = Game(
    name="connect-four",
    players=2,
    state_dtype=STATE,
    rules=Rules(reset=reset, player=player, legal=legal, step=step),
    actions=Discrete(tuple(f"column {column + 1}" for column in range(COLUMNS))),
    observations={FEATURES: Observation(observe, (2 * SIDE,))},
    return_range=(-1, 1),
    view=view,
)
