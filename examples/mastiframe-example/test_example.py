import tempfile
from pathlib import Path

import numpy as np

from mastiframe.testing import parametrize_with_checks

DIRECTORY = tempfile.TemporaryDirectory()
SAMPLE = Path(DIRECTORY.name, "cow.barn")
SAMPLE.write_bytes(b"BARN" + np.full((60, 80), 31015, "<u2").tobytes())


@parametrize_with_checks("mastiframe-example", samples={"barn_camera": SAMPLE})
def test_plugin(check, tmp_path):
    check(tmp_path)
