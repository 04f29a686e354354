import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_parsers_mutated_files_give_valid_frames_or_input_error():
    command = [sys.executable, Path(__file__).with_name("parsers.py"), "120"]
    result = subprocess.run([*command, "--cases=1500", "--seed=0"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    read_count, refused_count = map(
        int, re.search(r"(\d+) read, (\d+) refused", result.stdout).groups()
    )
    assert min(read_count, refused_count) > 200
