"""Runs a user's game file, and those that it imports, always from their present text."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from playmill.engine.faults import GameError, is_the_users, users_code
from playmill.engine.game import Game
from playmill.files import read_input
from playmill.games.family import Family, fixed
from playmill.layering import nested
from playmill.settings import Settings

_read: dict[Path, Family] = {}
_modules: set[str] = set()
"""Those that the last game imported. The next gets its own, which may have the same names."""


class _Loader(SourceFileLoader):
    """Python's own cache goes by a file's size and second, so it can miss a quick edit."""

    def __init__(self, name: str, path: str, sources: dict[str, bytes]) -> None:
        super().__init__(name, path)
        self._sources = sources

    def get_code(self, fullname: str) -> CodeType:
        _modules.add(fullname)
        self._sources[self.path] = text = read_input(self.path)
        if b"\0" in text:
            raise GameError(f"{self.path}: Python code must be saved as UTF-8")
        return self.source_to_code(text, self.path)


class _Finder(MetaPathFinder):
    def __init__(self, sources: dict[str, bytes]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = None if name in sys.builtin_module_names else PathFinder.find_spec(name, path)
        if not spec or not isinstance(spec.loader, SourceFileLoader) or not is_the_users(spec.loader.path):
            return None
        spec.loader = _Loader(name, spec.loader.path, self._sources)
        return spec


def family_in(file: str) -> Family:
    path = Path(file).expanduser().absolute()
    with suppress(KeyError, OSError):
        if all(Path(each).read_bytes() == text for each, text in _read[path].sources.items()):
            return _read[path]
    sources = {str(path): read_input(file)}
    with users_code(), _importing_beside(path, sources):
        name = f"playmill_game_{path.stem}"
        spec = spec_from_file_location(name, path, loader=_Loader(name, str(path), sources))
        assert spec
        assert spec.loader
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        _read[path] = _family_of(module, file, sources)
    return _read[path]


@contextmanager
def _importing_beside(path: Path, sources: dict[str, bytes]) -> Iterator[None]:
    while _modules:
        sys.modules.pop(_modules.pop(), None)
    finder, folder = _Finder(sources), str(path.parent)
    PathFinder.invalidate_caches()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    # Last, so that a game called chess.py or random.py hides no library.
    sys.path.append(folder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        sys.path.pop(~sys.path[::-1].index(folder))


def _family_of(module: ModuleType, file: str, sources: dict[str, bytes]) -> Family:
    own = vars(module)
    games = {each for each in own.values() if isinstance(each, Game) and each.family is None}
    if "define" in own:
        options, define = own.get("Options", Settings), own["define"]
    elif len(games) == 1:
        options, define = type((game := games.pop()).options), fixed(game)
    else:
        raise GameError(
            f"{file} must hold one Game, or a function define(options); it has {len(games)} games"
        )
    if not isinstance(options, type) or not issubclass(options, Settings):
        raise GameError(f"{file}: Options must be a subclass of playmill.kit.Settings")
    if not isinstance(settings := own.get("SETTINGS", {}), Mapping):
        raise GameError(f"{file}: SETTINGS must be a dict")
    if not isinstance(made := define(options.parse({})), Game):
        raise GameError(f"{file}: define(options) must return a Game, not {type(made).__name__}")
    return Family(options, define, nested(settings), module.__doc__, file, sources)
