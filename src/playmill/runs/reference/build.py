"""What tells one build of Playmill from another."""

import hashlib
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path

_LIBRARIES = ("playmill", "numpy", "numba", "llvmlite", "torch", "numba-cuda", "cuda-bindings", "nvidia-nvvm")


def source_digest() -> str:
    """The same on every system, whatever its line endings."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for name in sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py")):
        digest.update(f"{name}\0{(root / name).read_text('utf-8')}\0".encode())
    return digest.hexdigest()


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
