"""Runs one of Playmill's modules in a process of its own, with pipes to it.

Not `multiprocessing`, which would run the user's script again in the child.
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any


def start_child(
    module: str, defaults: Mapping[str, str] | None = None, **options: Any
) -> subprocess.Popen[bytes]:
    """It imports from where this process does. `defaults` are for its environment."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**(defaults or {}), **os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        **options,
    )
