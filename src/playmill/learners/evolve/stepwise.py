"""Evolution's episodes in a game that is not compiled, a step at a time."""

from collections.abc import Sequence

import numpy as np

from playmill.agents.dense_agent import actions_from, outputs_of
from playmill.engine.game import Game
from playmill.engine.lane_network import Layout
from playmill.engine.plain_pack import fused_of
from playmill.engine.population import STEPS_PER_SAMPLE, WATCHED_TRIALS

Array = np.ndarray
_AT_ONCE = 32


class StepwiseEvaluator:
    def __init__(self, game: Game, shape: Sequence[int]) -> None:
        self._game, self.fused = game, fused_of(game)
        self._layout = Layout.of(shape, self.fused.outputs)
        self._samples: list[tuple[int, Array]] = []

    def inputs_seen(self) -> Array:
        return np.array([features for _, features in sorted(self._samples, key=lambda each: each[0])])

    def run(self, genomes: Array, trials: Array) -> Array:
        genomes, flat = np.ascontiguousarray(genomes, np.float32), trials.ravel()
        self._samples, table = [], np.zeros((len(flat), len(self.fused.metrics)))
        for start in range(0, len(flat), _AT_ONCE):
            self._play(genomes, flat, np.arange(start, min(start + _AT_ONCE, len(flat))), table)
        return table.reshape(*trials.shape, -1)

    def _play(self, genomes: Array, trials: Array, rows: Array, table: Array) -> None:
        game, loops = self._game, self._game.loops
        states = np.zeros(len(rows), game.state_dtype)
        states["stream"] = trials["stream"][rows]
        loops.reset(states)
        while len(rows):
            features = loops.observe(states, np.zeros(len(rows), np.int64))
            if table[rows[0], -1] % STEPS_PER_SAMPLE == 0:
                self._samples += [
                    each for each in zip(rows, features, strict=True) if each[0] < WATCHED_TRIALS
                ]
            outputs = outputs_of(game, self._layout, genomes, trials["genome"][rows], features)
            table[rows, 0] += loops.step(states, actions_from(game, outputs, states))[:, 0]
            table[rows, -1] += 1
            going = loops.status(states)[0] == 0
            states, rows = states[going], rows[going]
