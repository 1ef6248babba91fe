"""A `Batch` whose arrays are PyTorch tensors on a GPU, stepped there by the same loops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from playmill.engine.actions import checked_actions
from playmill.engine.batch import ARRAYS, Batch
from playmill.engine.contract import Continuous
from playmill.engine.device import Device
from playmill.errors import InputError

if TYPE_CHECKING:
    from playmill.engine.game import Game


class GpuBatch(Batch):
    """Starting, restoring and adjusting are rare, so a batch on the host does them, and is copied over."""

    def __init__(self, game: Game, size: int, seed: int | None, extra: Sequence[str], device: Device) -> None:
        self._host = host = Batch(game, size, seed, 1, extra)
        self.game, self.device, self._params = game, device, device.put(game.params)
        for name in (*ARRAYS, "_everyone"):
            setattr(self, name, device.put(getattr(host, name)))
        self.extras, self.final_extras = (
            {name: device.put(array) for name, array in each.items()}
            for each in (host.extras, host.final_extras)
        )
        self.masks, self.players, self._shards = self._masks, self._players, [slice(len(host))]
        self._slice_buffers()

    def step(self, actions: Any) -> None:
        """The check waits for the GPU, but the actions stay there."""
        if not self._fit(actions):
            # The host's check converts what it can, and names what is wrong.
            given = actions.detach().cpu() if isinstance(actions, torch.Tensor) else actions
            actions = self.device.put(checked_actions(self.game, given, self.device.get(self._masks)))
        elif isinstance(space := self.game.actions, Continuous):
            actions = actions.detach().float().clamp(*self.device.put(space.bounds))
        self.advance(actions.clone(memory_format=torch.contiguous_format))

    def _fit(self, actions: Any) -> bool:
        if not isinstance(actions, torch.Tensor) or actions.device.type != self.device.name:
            return False
        if isinstance(space := self.game.actions, Continuous):
            return actions.shape == (len(self), len(space.low)) and bool(actions.isfinite().all())
        if actions.shape != (len(self),) or actions.dtype != torch.int64:
            return False
        masks, ids = torch.as_tensor(self._masks), actions.clamp(0, len(space.names) - 1)
        return bool((masks.gather(1, ids[:, None])[:, 0] & (ids == actions)).all())

    def reset(self, seed: int | None = None) -> None:
        self._host.restore(self.snapshot())
        self._host.reset(seed)
        self._copy_over()

    def write_to(self, **buffers: np.ndarray) -> None:
        raise InputError("a batch on a GPU fills its own tensors")

    def adjust(self, game: Game) -> None:
        self._host.restore(self.snapshot())
        self._host.adjust(game)
        self.game = game
        self.device.fill(self._params, game.params)
        self._copy_over()

    def restore(self, snapshot: np.ndarray) -> None:
        self._host.restore(snapshot)
        self._copy_over()

    def _copy_over(self) -> None:
        for name in ARRAYS:
            self.device.fill(getattr(self, name), getattr(self._host, name))
        for name, array in self._host.extras.items():
            self.device.fill(self.extras[name], array)
