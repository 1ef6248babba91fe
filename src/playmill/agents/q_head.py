"""A distribution over the return for each action (C51: Bellemare, Dabney and Munos, 2017)."""

import torch
from torch import Tensor, nn

from playmill.agents.network import Dense, Encoding, Sizes

MAX_ATOMS = 255
# An action's row shifts, widens and skews the state's distribution. Rare actions learn these three
# numbers much sooner than one for every atom.
_SHAPES = 3
# Actions differ far less than states do, so their rows must move more slowly.
_SHAPE_SCALE = 0.25


class QHead(nn.Module):
    """Reads the policy network's encoding, so it sees only what the mover sees."""

    support: Tensor
    shapes: Tensor

    def __init__(
        self,
        sizes: Sizes,
        width: int,
        atoms: int,
        return_range: tuple[float, float],
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        self.group_actions, self.other_actions = sizes.group_actions, sizes.other_actions
        self.register_buffer("support", torch.linspace(*return_range, atoms))
        position = torch.linspace(-1, 1, atoms)
        shapes = _SHAPE_SCALE * torch.stack([position**power for power in range(1, _SHAPES + 1)])
        self.register_buffer("shapes", shapes, persistent=False)
        self.state_units = Dense(width, width, 1.0, generator)
        self.state_logits = Dense(width, atoms, 0.01, generator)
        self.rows = nn.Parameter(torch.zeros(self.group_actions + self.other_actions, _SHAPES, width))

    def taken(self, encoding: Encoding, actions: Tensor) -> Tensor:
        """[batch, atoms]: the logits of one action for each state. Only those rows are computed."""
        batch, groups, width = encoding.groups.shape
        group = (actions // self.group_actions).clamp_(max=groups - 1)
        row = actions - self.group_actions * group
        own = encoding.groups.flatten(0, 1).index_select(
            0, torch.arange(batch, device=group.device) * groups + group
        )
        units = torch.where((row < self.group_actions)[:, None], own, encoding.whole)
        weights = self.rows.flatten(1).index_select(0, row).view(batch, _SHAPES, width)
        return self._shared(encoding) + (weights * units[:, None]).sum(2) @ self.shapes

    def every(self, encoding: Encoding) -> Tensor:
        """[batch, actions, atoms]: the logits of all actions."""
        batch, split = len(encoding.whole), self.group_actions
        grouped = (encoding.groups @ self.rows[:split].flatten(0, 1).T).view(batch, -1, _SHAPES)
        others = (encoding.whole @ self.rows[split:].flatten(0, 1).T).view(batch, self.other_actions, _SHAPES)
        return self._shared(encoding)[:, None] + torch.cat([grouped, others], 1) @ self.shapes

    def expected(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1) @ self.support

    def _shared(self, encoding: Encoding) -> Tensor:
        return self.state_logits(self.state_units(encoding.whole).relu())
