import os
import subprocess
import sys

import pytest

MAIN = """
import helper
from playmill.engine.cache import Kernel

def make(rule):
    def loop(number):
        return rule(number)
    return Kernel(loop)

kernel = make(helper.rule)
print(kernel(10), sum(kernel._machine_code.stats.cache_hits.values()))
"""
HELPER = """
import constants
import threading
from numba.extending import register_jitable

# It shares its name with an attribute below, but no compiled code uses it.
real = threading.Lock()

@register_jitable
def inner(number):
    return number.real * {factor} + constants.OFFSET

@register_jitable
def rule(number):
    return inner(number)
"""


class Project:
    def __init__(self, folder):
        self.folder, self.environment = folder, {"NUMBA_CACHE_DIR": ""}
        (folder / "main.py").write_text(MAIN)
        self.edit(factor=2, offset=0)

    def edit(self, factor, offset):
        (self.folder / "helper.py").write_text(HELPER.format(factor=factor))
        (self.folder / "constants.py").write_text(f"OFFSET = {offset}")

    def start(self):
        options = {"cwd": self.folder, "env": os.environ | self.environment, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-B", "main.py"], **options)

    def run(self, process=None):
        """The result, and the number of cache hits."""
        return tuple(map(int, (process or self.start()).communicate(timeout=120)[0].split()))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_it_hits_until_anything_inlined_is_edited(project):
    assert [project.run(), project.run()] == [(20, 0), (20, 1)]
    project.edit(factor=3, offset=0)
    assert project.run() == (30, 0)
    project.edit(factor=3, offset=1)
    assert project.run() == (31, 0)


def test_two_processes_can_fill_it_at_once(project):
    processes = [project.start(), project.start()]
    assert [project.run(process)[0] for process in processes] == [20, 20]
    assert project.run() == (20, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="names the user's cache folder as Linux does")
def test_it_works_where_the_install_cannot_be_written(project):
    # A file in the folder's place stops the superuser too.
    (project.folder / "__pycache__").touch()
    project.environment["XDG_CACHE_HOME"] = str(project.folder / "user")
    assert [project.run(), project.run()] == [(20, 0), (20, 1)]
    project.environment["XDG_CACHE_HOME"] = str(project.folder / "__pycache__")
    assert project.run() == (20, 0)


def test_damaged_entries_are_compiled_again(project):
    project.run()
    for entry in (project.folder / "__pycache__").iterdir():
        entry.write_bytes(entry.read_bytes()[:40])
    assert project.run() == (20, 0)
