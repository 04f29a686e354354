import json
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rule.treshold_c=1"], "did you mean rule.threshold_c"),
        (["segmenter=lables"], "did you mean labels"),
        (["segmentor=labels"], "did you mean segmenter"),
        (["rule.threshold_c=warm"], "rule.threshold_c must be a number"),
        (["rule.threshold_c=0,8"], "decimals with a point"),
        (["source.range_c=[40,20]"], "two increasing temperatures"),
        (["source.emissivity=98"], "source.emissivity must be"),
        (["+rule.colour=red"], "rule.colour is not a setting"),
        (["workers=0"], "workers must be a whole number"),
        (["segmenter=null"], "needs a segmenter"),
        (["segmenter=unet"], "give it with --model"),
        (["--model", "."], "has no model.json"),
        (["nowhere"], "no such file"),
    ],
)
def test_screen_invalid_usage_exits_before_writing(
    run_cli, write_recording, tmp_path, arguments, message
):
    result = run_cli("screen", write_recording("1.seq"), "--out", "out", *arguments)
    assert result.status == 2
    assert message in result.err
    assert len(result.err.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_screen_empty_directory_is_a_usage_error(run_cli, input_directory):
    result = run_cli("screen", input_directory)
    assert (result.status, "no files to screen" in result.err) == (2, True)


def test_help_lists_every_verb(run_cli):
    help_text = run_cli("--help").out
    for verb in ("demo", "screen", "inspect", "segment", "train", "evaluate", "plugins", "doctor"):
        assert f"\n    {verb} " in help_text
        assert run_cli(verb, "--help").status == 0


def test_doctor_reports_backends_and_default_model(run_cli):
    report = json.loads(run_cli("doctor", "--json").out)
    for backend in ("cpu", "cuda"):
        state = report["backends"][backend]
        assert state["built"] or not state["active"]
        assert state["reason"]
    assert report["model"]["works"]


def test_inspect_of_a_seq_file_imports_no_unused_library(write_recording, tmp_path):
    program = "import sys, mastiframe.cli as cli; cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", program, "inspect", write_recording("1.seq")]
    for _ in range(2):  # the first run fills the config cache
        output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "radiometric: True" in output
    assert not {"cv2", "hydra", "yaml", "PIL.Image", "pandas"} & set(output.split())
