"""The example notebook's cells run in order, and give what its text says."""

import ast
import json
import tempfile
from pathlib import Path

import pytest

from mastiframe.config import registry

pytestmark = [pytest.mark.slow, pytest.mark.training]


def test_notebook_runs_from_data_frame_to_comparison(tmp_path, monkeypatch):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    monkeypatch.setattr(registry, "_from_python", {})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path, namespace = Path(__file__).parents[2] / "examples/herd_table.ipynb", {}
    for cell in json.loads(path.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            # As a kernel does, display the value of a final expression.
            statements = ast.parse("".join(cell["source"])).body
            exec(
                compile(ast.Interactive(statements), f"{path.name}:{cell['id']}", "single"),
                namespace,
            )
    assert plt.get_fignums()
    plt.close("all")
    comparison = namespace["comparison"]
    assert set(comparison["run"]) == {"logistic_regression", "naive_bayes", "boosting"}
    assert comparison["difference_low"][1:].notna().all()
    assert namespace["test_auc"] > 0.7
