import re
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import pytest

from playmill.games.racing.options import Options
from playmill.learners.cfr.settings import CFRSettings
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.evolve.settings import EvolveSettings
from playmill.learners.ppo.settings import PPOSettings
from playmill.live.profile import Limits, Profile

DOCS = Path(__file__).parent.parent / "docs"


@pytest.mark.parametrize(("page", "lines"), [("python.md", 5), ("own-games.md", 2), ("interop.md", 3)])
def test_the_examples_run(page, lines, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    (tmp_path / "example.py").write_text("\n".join(blocks), "utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stderr, len(done.stdout.splitlines())) == ("", lines)


@pytest.mark.parametrize(
    ("settings", "page"),
    [
        (DreamerSettings, "dreamer.md"),
        (PPOSettings, "ppo.md"),
        (CFRSettings, "cfr.md"),
        (EvolveSettings, "evolve.md"),
        (Options, "racing.md"),
    ],
)
def test_every_setting_is_documented(settings, page):
    keys, rows = (
        list(settings.dotted_keys()),
        re.findall(r"^\| (`.*?) \|", (DOCS / page).read_text("utf-8"), re.M),
    )
    patterns = re.findall("`(.*?)`", "".join(rows))
    leaves = [key for key in keys if not any(other.startswith(f"{key}.") for other in keys)]
    assert [key for key in leaves if not any(fnmatch(key, each) for each in patterns)] == []


def test_every_key_of_a_profile_is_documented_and_each_guard_with_its_default():
    page = (DOCS / "live.md").read_text("utf-8")
    assert [
        key
        for key in Profile.dotted_keys()
        if "." in key and not re.search(rf"`(\w+\.)?{key.split('.')[-1]}`", page)
    ] == []
    assert [name for name, each in Limits() if not re.search(rf"{name}` {each:g}[);]", page)] == []
