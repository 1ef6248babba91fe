"""The processes that train one network together. The first leads: it alone keeps the run's folder."""

from typing import Any

import torch.distributed as distributed
from torch import Tensor


class Team:
    """Of one process."""

    rank, size = 0, 1

    def sum(self, tensor: Tensor) -> Tensor:
        """Over the processes, which must all call this. It may overwrite `tensor`."""
        return tensor

    def gather[T](self, own: list[T]) -> list[T]:
        """Every process's items, in order of rank."""
        return own

    def order(self, *words: Any) -> None:
        """The leader's followers get these words from `next_order`. In a follower it does nothing."""


class TorchTeam(Team):
    """Of those that `torchrun` started."""

    def __init__(self) -> None:
        # Gloo also sums a GPU's tensors, and the gradients here are small.
        distributed.init_process_group("gloo")
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()

    def sum(self, tensor: Tensor) -> Tensor:
        distributed.all_reduce(tensor)
        return tensor

    def gather[T](self, own: list[T]) -> list[T]:
        lists: list[Any] = [None] * self.size
        distributed.all_gather_object(lists, own)
        return [item for each in lists for item in each]

    def order(self, *words: Any) -> None:
        if self.rank == 0:
            distributed.broadcast_object_list([words])

    def next_order(self) -> tuple[Any, ...]:
        box: list[Any] = [None]
        distributed.broadcast_object_list(box)
        return box[0]

    def close(self) -> None:
        distributed.destroy_process_group()


ALONE = Team()
