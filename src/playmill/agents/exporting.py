"""`playmill.export`: an agent in another program's format."""

from pathlib import Path

from playmill.agents.agent import Agent
from playmill.agents.loading import is_racer_file, load
from playmill.agents.racers import save_racer
from playmill.engine.game import Game
from playmill.errors import InputError, unknown
from playmill.files import Source, write_output
from playmill.games import as_game

WINNERS = ("fittest", "fastest", "clean")


def export(
    agent: Agent | Source,
    out: Source,
    *,
    game: Game | Source | None = None,
    winner: str = "fittest",
    gzip: bool = False,
) -> Path:
    """Write a `.onnx` or `.evolution` file. `winner` picks among those of a run folder."""
    path = Path(out).expanduser()
    if not is_racer_file(path) and (path.suffix.lower() != ".onnx" or gzip):
        raise InputError(f"{out}: the file's name must end in .evolution" + " or .onnx" * (not gzip))
    if winner not in WINNERS:
        raise unknown("winner", winner, WINNERS)
    if winner != WINNERS[0]:
        if isinstance(agent, Agent) or not Path(agent).expanduser().is_dir():
            raise InputError(f"only a run folder has a {winner} winner")
        folder, agent = agent, Path(agent).expanduser() / f"{winner}.safetensors"
        if not agent.exists():
            raise InputError(f"{folder} has no {winner} winner: none of its networks has driven such a lap")
    if not isinstance(agent, Agent):
        if game is not None:
            as_game(game)
        agent = load(agent)
    if is_racer_file(path):
        save_racer(agent, path, gzip or path.suffix.lower() == ".gz")
    else:
        from playmill.agents.onnx_file import onnx_of

        write_output(path, onnx_of(agent))
    return path
