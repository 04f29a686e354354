import subprocess
import sys

import pytest

SCRIPT = (
    "import sys\n"
    "from pathlib import Path\n"
    "from mastiframe.config import hydra_compose\n"
    "original = hydra_compose.list_config_directories\n"
    "hydra_compose.list_config_directories = lambda: [*original(), Path('conf').absolute()]\n"
    "request = hydra_compose.HydraRequest(('experiment=mine',))\n"
    "print(hydra_compose.compose_mapping(request)['seed'], 'hydra' in sys.modules)"
)


@pytest.fixture
def compose_seed(tmp_path, monkeypatch):
    """Return a function that composes in a new process, giving `SEED IS_HYDRA_IMPORTED`."""
    monkeypatch.setenv("MASTIFRAME_CACHE", str(tmp_path / "cache"))
    (directory := tmp_path / "conf/experiment").mkdir(parents=True)

    def run_script(value):
        (directory / "mine.yaml").write_text(f"# @package _global_\nseed: {value}\n")
        return subprocess.check_output(
            [sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True
        ).strip()

    return run_script


@pytest.mark.slow
def test_compose_is_cached_until_a_file_changes(compose_seed):
    assert [compose_seed(1), compose_seed(1), compose_seed(2)] == ["1 True", "1 False", "2 True"]


@pytest.mark.slow
def test_compose_with_interpolation_is_not_cached(compose_seed, monkeypatch):
    for value in "12":
        monkeypatch.setenv("SEED", value)
        assert compose_seed("${oc.env:SEED}") == f"{value} True"


@pytest.mark.slow
def test_compose_with_damaged_or_unwritable_cache_succeeds(compose_seed, tmp_path, monkeypatch):
    compose_seed(1)
    [cache_file] = (tmp_path / "cache").rglob("*.json")
    cache_file.write_bytes(cache_file.read_bytes()[:100])
    assert compose_seed(1) == "1 True"
    monkeypatch.setenv("MASTIFRAME_CACHE", str(cache_file))
    assert compose_seed(1) == "1 True"
