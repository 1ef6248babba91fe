"""What a job asks for, and the checks that it passes before it may wait in the queue."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from playmill import games
from playmill.engine.streams import checked_seed
from playmill.errors import InputError, unknown
from playmill.games.racing.evolution_file import read_racer
from playmill.games.racing.tracks.built_in import BUILT_IN
from playmill.runs.reference import networks
from playmill.settings import Duration, Lower, Settings

NETWORK, TRACK = "network.evolution", "track.upload"
"""What uploads are stored as, whatever they were called."""
MAX_UPLOAD_BYTES, MAX_WEIGHTS = 8 << 20, 50_000
NETWORKS, TRACKS = ("new", "starter"), tuple(BUILT_IN)
_LONGEST_NAME = 120


class Upload(NamedTuple):
    name: str
    data: bytes


class Order(Settings):
    network: str = NETWORKS[0]
    """A built-in one's name, or what an upload was called. That is only ever shown."""
    track: str = TRACKS[0]
    vehicle: Annotated[str, Lower] | None = None
    """By default the network's own, or formula."""
    device: Annotated[Literal["auto", "cpu", "cuda"], Lower] = "auto"
    time: Duration = 30.0
    seed: int = Field(default_factory=lambda: checked_seed(None), ge=0, lt=2**53)


def checked_order(fields: dict[str, Any], most_seconds: float) -> tuple[Order, dict[str, bytes]]:
    """And the files to keep with it. `network` and `track` may each be an `Upload`."""
    uploads = {key: each for key in ("network", "track") if isinstance(each := fields.get(key), Upload)}
    names = {key: each.name[-_LONGEST_NAME:] for key, each in uploads.items()}
    order = Order.parse({"time": min(Order().time, most_seconds)} | fields | names)
    if order.time > most_seconds:
        raise InputError(f"time: this server trains for at most {most_seconds:g} s, not {order.time:g}")
    for key, known in ("network", NETWORKS), ("track", TRACKS):
        if key not in uploads and getattr(order, key) not in known:
            raise unknown(f"built-in {key}", getattr(order, key)[:_LONGEST_NAME], known)
        if key in uploads and not 0 < len(uploads[key].data) <= MAX_UPLOAD_BYTES:
            raise InputError(f"{names[key]}: a file must have from 1 byte to {MAX_UPLOAD_BYTES >> 20} MiB")
    if order.device == "cuda":
        from playmill.engine.device import device_named

        device_named(order.device)
    files = {TRACK: uploads["track"].data} if "track" in uploads else {}
    options = {"track": TRACK if files else order.track} | (
        {"vehicle": order.vehicle} if order.vehicle else {}
    )
    if "network" in uploads:
        files[NETWORK] = uploads["network"].data
    elif order.network != NETWORKS[0]:
        files[NETWORK] = networks.driver(
            games.make("racing", vehicle=order.vehicle or "formula").options.plain()["vehicle"]
        )
    if NETWORK in files:
        options = _options_of(files[NETWORK], order.network) | options
    try:
        game = games.from_options("racing", options, kept=files)
    except InputError as error:
        raise InputError(str(error).replace(TRACK, order.track, 1)) from None
    return order.model_copy(update={"vehicle": game.options.plain()["vehicle"]}), files


def _options_of(network: bytes, name: str) -> dict[str, Any]:
    try:
        racer = read_racer(network)
        if len(racer.genome) > MAX_WEIGHTS:
            raise InputError(f"it has {len(racer.genome):,} weights, and the limit here is {MAX_WEIGHTS:,}")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return racer.options.plain()
