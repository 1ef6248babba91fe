"""What a learner needs of the machine."""

import math

from playmill.agents.dreamer.model import Model
from playmill.agents.dreamer.spaces import Spaces
from playmill.learners.dreamer.settings import DreamerSettings

# With fewer, threads mostly wait for each other.
_WEIGHTS_PER_THREAD = 1_000_000


def threads_for(model: Model, settings: DreamerSettings, threads: int) -> int:
    """The learner's. By the clock, the actor keeps a core to itself."""
    return max(1, min(threads - bool(settings.rate), 1 + model.size // _WEIGHTS_PER_THREAD))


def rough_bytes(spaces: Spaces, settings: DreamerSettings) -> int:
    """Of one update's activations, in float32."""
    network, rows = settings.network, settings.batch / settings.accumulate
    state = 4 * (network.recurrent + network.latents * network.classes + network.bins)
    pixels = sum(math.prod(shape[:2]) for shape in spaces.images.values())
    replayed = 4 * state + 12 * pixels * network.depth / network.patch**2
    dreamt = settings.horizon * (state + 8 * network.layers * network.hidden)
    return round(4 * rows * (settings.length * replayed + min(settings.length, settings.dream_from) * dreamt))
