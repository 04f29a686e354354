"""The example plugin of release 0.1.0 works unchanged. The archive is frozen."""

import os
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest

from mastiframe.sdk import write_files

pytestmark = [pytest.mark.slow, pytest.mark.training]

SCREEN_TEST = """
import mastiframe
from test_example import SAMPLE

def test_screen():
    overrides = ["segmenter=warm_area", "extractor=quantiles", "rule=hot_udder", "rule.limit_c=36"]
    [observation] = mastiframe.screen(SAMPLE, overrides=overrides)
    assert (observation.verdict, observation.reason) == ("suspect", "The udder reads 37.0 °C.")
"""


def test_released_example_passes_its_checks_and_screens(tmp_path):
    with tarfile.open(Path(__file__).with_name("example-0.1.0.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    project = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]
    [(name, module)] = project["entry-points"]["mastiframe"].items()
    metadata = {
        "METADATA": f"Name: {project['name']}\nVersion: {project['version']}\n",
        "entry_points.txt": f"[mastiframe]\n{name} = {module}\n",
    }
    write_files(tmp_path / f"{module}-{project['version']}.dist-info", metadata)
    write_files(tmp_path, {"test_screen.py": SCREEN_TEST})
    command = [sys.executable, "-m", "pytest", "-rA", "-p", "no:cacheprovider"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0 and "SKIPPED" not in result.stdout, result.stdout
    for kind in ("source", "segmenter", "extractor", "classifier", "rule"):
        assert f"PASSED test_example.py::test_plugin[{kind}-" in result.stdout
