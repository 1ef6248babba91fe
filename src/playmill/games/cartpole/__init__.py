"""Balance a pole on a cart for 500 steps, as in Gymnasium's CartPole-v1."""

import math

import numpy as np
from numba.extending import register_jitable
from pydantic import Field

from playmill.engine.contract import FEATURES, NOBODY, Discrete, Observation, Record, Rules
from playmill.engine.game import Game
from playmill.engine.streams import random_unit
from playmill.settings import Settings

# The constants of Barto, Sutton and Anderson (1983), in SI units.
GRAVITY, POLE_MASS, TOTAL_MASS, HALF_LENGTH, FORCE, TICK = 9.8, 0.1, 1.1, 0.5, 10.0, 0.02
MAX_POSITION, MAX_ANGLE = 2.4, math.radians(12)
POLE_SHARE = POLE_MASS / TOTAL_MASS

STATE = np.dtype(
    [
        ("position", np.float64),
        ("velocity", np.float64),
        ("angle", np.float64),
        ("spin", np.float64),
        ("stream", np.uint64),
        ("steps", np.int32),
        ("fallen", np.bool_),
    ],
    align=True,
)
PARAMS = np.dtype([("max_steps", np.int32)], align=True)


class Options(Settings):
    max_steps: int = Field(500, ge=1, le=1_000_000)
    """The episode is truncated after this many steps."""


@register_jitable
def _sine_and_cosine(angle: float) -> tuple[float, float]:
    """Taylor series, exact to rounding up to `MAX_ANGLE`, and the same bits on every device."""
    x2 = angle * angle
    x4 = x2 * x2
    sine = (1 - x2 * (1 / 6)) + x4 * ((1 / 120 - x2 * (1 / 5040)) + x4 * (1 / 362880))
    cosine = (1 - x2 * 0.5) + x4 * ((1 / 24 - x2 * (1 / 720)) + x4 * (1 / 40320 - x2 * (1 / 3628800)))
    return angle * sine, cosine


@register_jitable
def _near_zero(state: Record) -> float:
    return np.float64(random_unit(state)) * 0.1 - 0.05


@register_jitable
def reset(state: Record, params: Record) -> None:
    state.position = _near_zero(state)
    state.velocity = _near_zero(state)
    state.angle = _near_zero(state)
    state.spin = _near_zero(state)


@register_jitable
def player(state: Record, params: Record) -> int:
    return NOBODY if state.fallen else 0


@register_jitable
def truncated(state: Record, params: Record) -> bool:
    return state.steps >= params.max_steps


@register_jitable
def step(state: Record, params: Record, action: int, rewards: np.ndarray) -> None:
    sine, cosine = _sine_and_cosine(state.angle)
    push = (2 * action - 1) * (FORCE / TOTAL_MASS) + POLE_SHARE * HALF_LENGTH * state.spin * state.spin * sine
    inertia = HALF_LENGTH * 4 / 3 - HALF_LENGTH * POLE_SHARE * cosine * cosine
    spin_change = (GRAVITY * sine - cosine * push) / inertia
    acceleration = push - POLE_SHARE * HALF_LENGTH * cosine * spin_change
    state.position += TICK * state.velocity
    state.velocity += TICK * acceleration
    state.angle += TICK * state.spin
    state.spin += TICK * spin_change
    state.steps += 1
    state.fallen = (abs(state.position) > MAX_POSITION) | (abs(state.angle) > MAX_ANGLE)
    rewards[0] += np.float32(1)


@register_jitable
def observe(state: Record, params: Record, seat: int, out: np.ndarray) -> None:
    out[0], out[1], out[2], out[3] = state.position, state.velocity, state.angle, state.spin


def define(options: Options) -> Game:
    return Game(
        name="cartpole",
        options=options,
        players=1,
        state_dtype=STATE,
        params=np.array([(options.max_steps,)], PARAMS)[0],
        rules=Rules(reset=reset, player=player, step=step, truncated=truncated),
        actions=Discrete(("left", "right")),
        observations={FEATURES: Observation(observe, (4,))},
        return_range=(0, options.max_steps),
    )
