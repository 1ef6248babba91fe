"""Writes files so that a crash or a full disk leaves the old one, and names the damage in what it reads."""

import hashlib
import itertools
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from playmill.errors import InputError

Arrays = dict[str, np.ndarray]
Source = str | os.PathLike[str]
MAX_INPUT_BYTES = 2**25


class DamagedFileError(InputError):
    """A file is not what was written, unlike one that is whole but of another version."""


def read_input(path: str | Path, limit: int = MAX_INPUT_BYTES) -> bytes:
    """A user's file, within the limit."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    if len(data) > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit:,} bytes"
        raise InputError(f"{path}: it is larger than the limit of {size}")
    return data


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_output(path: Path, data: bytes) -> None:
    """A file that a user named."""
    try:
        write_atomically(path.expanduser(), data)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def numbered_folder(parent: Path, stem: str) -> Path:
    """A new one, which no other process can also get."""
    parent.mkdir(exist_ok=True)
    for number in itertools.count(1):
        with suppress(FileExistsError):
            (path := parent / f"{stem}-{number}").mkdir()
            break
    return path


def as_arrays(contents: Mapping[str, bytes], prefix: str = "") -> Arrays:
    return {prefix + name: np.frombuffer(data, np.uint8) for name, data in contents.items()}


def take_bytes(arrays: Arrays, prefix: str = "") -> dict[str, bytes]:
    """Removes from `arrays` what `as_arrays` made."""
    return {
        name[len(prefix) :]: arrays.pop(name).tobytes() for name in list(arrays) if name.startswith(prefix)
    }


def save_arrays(path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Arrays) -> None:
    """A safetensors file whose metadata is JSON: `header`, the format, its version and a checksum."""
    described = {"format": kind, "format_version": version, **header}
    # One entry, since safetensors writes several in an order that differs from run to run.
    metadata = {"playmill": json.dumps({**described, "sha256": _checksum(described, arrays)})}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def load_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, Any], Arrays]:
    """The header and arrays that `save_arrays` wrote."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("playmill", "{}"))
            ours = isinstance(header, dict) and header.get("format") == kind
            arrays = {name: file.get_tensor(name) for name in (file.keys() if ours else ())}
    except (OSError, ValueError, TypeError, RecursionError, safetensors.SafetensorError) as error:
        raise DamagedFileError(f"{path} is damaged, or is not a Playmill {kind}: {error}") from None
    if not ours:
        raise DamagedFileError(f"{path} is not a Playmill {kind}")
    if (found := header.get("format_version")) != version:
        raise InputError(f"{path} has format version {found}, and this Playmill reads {version} only")
    if header.pop("sha256", None) != _checksum(header, arrays):
        raise DamagedFileError(f"{path} is damaged: its contents do not match its checksum")
    del header["format"], header["format_version"]
    return header, arrays


def _checksum(header: Mapping[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.ravel().view(np.uint8).data)
    return digest.hexdigest()
