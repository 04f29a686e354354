"""A process killed during a write leaves each output complete, in its old or new version."""

import json
import signal
import subprocess
import sys

import pytest

# Each run is run_forked from one warm process. A limit on file size stops a write part way, with a
# fatal signal or, if that is ignored, with the error of a full disk.
PREAMBLE = """
import itertools, json, os, resource, shutil, signal, sys
from pathlib import Path
import cv2
from mastiframe.cli import main

cv2.setNumThreads(0)
data, directory = sys.argv[1], Path(sys.argv[2])

def kill_at_step(last):
    steps = itertools.count()
    def audit_event(event, arguments):
        if event in ("open", "os.rename", "os.remove") and str(directory) in str(arguments[0]):
            if next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(audit_event)

def limit_file_size(size, action):
    signal.signal(signal.SIGXFSZ, action)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

def run_forked(prepare, *arguments):
    if not (child := os.fork()):
        prepare(*arguments)
        os._exit(main(argv))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
"""
TRAINING = """
argv = ["train", data, "classifier=naive_bayes", "fit.validate=false", "--out", str(directory)]

def list_files():
    return sorted(path.name for path in directory.glob("*"))

def run_case(prepare, *arguments):
    shutil.rmtree(directory)
    status, remaining = run_forked(prepare, *arguments), list_files()
    if not remaining:
        main(argv)
    return status, remaining, list_files()

main(argv)
complete = list_files()
outcomes = [run_case(limit_file_size, 100, action) for action in (signal.SIG_IGN, signal.SIG_DFL)]
while outcomes[-1][0]:
    outcomes.append(run_case(kill_at_step, len(outcomes) - 2))
Path(sys.argv[3]).write_text(json.dumps([complete, outcomes]))
"""
SCREENING = """
argv = ["screen", data, "segmenter=labels", "--out", str(directory), "--overwrite"]

def read_outputs():
    return {path.name: path.read_bytes().decode("latin-1") for path in directory.glob("[!.]*")}

def run_case(prepare, *arguments):
    for name, text in earlier.items():
        (directory / name).write_bytes(text.encode("latin-1"))
    return run_forked(prepare, *arguments), read_outputs()

main([*argv, "rule.threshold_c=5"])
earlier = read_outputs()
main(argv)
killed = [run_case(limit_file_size, size, signal.SIG_DFL) for size in (100, 3000)]
while killed[-1][0]:
    killed.append(run_case(kill_at_step, len(killed) - 2))
disk_full = [run_case(limit_file_size, size, signal.SIG_IGN) for size in (100, 3000)]
Path(sys.argv[3]).write_text(json.dumps([earlier, killed, disk_full]))
"""


pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits"),
]


def run_program(program, *arguments):
    command = [sys.executable, "-P", "-c", PREAMBLE + program, *arguments]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (process.returncode, "Traceback" in process.stderr) == (0, False), process.stderr
    return json.loads(arguments[-1].read_text())


@pytest.mark.training
def test_train_killed_leaves_no_partial_model(write_table, build_herd_columns, tmp_path):
    pytest.importorskip("sklearn")
    complete, outcomes = run_program(
        TRAINING, write_table(**build_herd_columns()), tmp_path / "model", tmp_path / "record"
    )
    assert len(outcomes) > len(complete) > 5
    assert [status for status, _, _ in outcomes[:2]] == [1, -signal.SIGXFSZ]
    assert all(
        remaining in ([], complete) and repeated == complete for _, remaining, repeated in outcomes
    )


def test_screen_killed_or_disk_full_leaves_complete_outputs(
    input_directory, write_recording, build_celsius, tmp_path
):
    write_recording("1_left.seq", build_celsius(37, 39))
    earlier, (*killed, (_, new)), disk_full = run_program(
        SCREENING, input_directory, tmp_path / "out", tmp_path / "record"
    )
    assert len(killed) >= 2 + len(new)
    assert earlier["results.csv"] != new["results.csv"]
    for status, actual in killed:
        assert (status < 0, actual.keys()) == (True, earlier.keys())
        for name in ("results.csv", "config.yaml"):
            assert actual[name] in (earlier[name], new[name])
        # The page holds the time of its run, so only its end can be compared.
        assert actual["report.html"].rstrip().endswith("</html>")
    assert disk_full == [[1, earlier]] * 2
