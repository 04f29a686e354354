from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 4, 6, tzinfo=UTC)


def test_manifest_template_filled_in_joins_the_pictures(
    run_cli, input_directory, write_recording, build_celsius
):
    later = START + timedelta(minutes=1)
    write_recording("-ü1.seq", build_celsius(37, 38.5), shows="udder", start=later)
    write_recording("card/FLIR2.seq", shows="eye", start=START)
    write_recording("7_right.seq", start=START + timedelta(hours=5))
    unnamed = run_cli("screen", input_directory, "segmenter=labels")
    assert "Cow numbers would help: 1 file is" in unnamed.out

    assert run_cli("manifest", input_directory).status == 0
    path = input_directory / "manifest.csv"
    text = path.read_text(encoding="utf-8-sig")
    assert text.splitlines() == [
        "file,time,cow,view,quarter",
        "card/FLIR2.seq,2026-03-04 06:00:00,,,",
        "./-ü1.seq,2026-03-04 06:01:00,,,",
        "7_right.seq,2026-03-04 11:00:00,7,right,",
    ]
    path.write_text(text.replace(",,,", ",0042,left,"), encoding="utf-8")
    named = run_cli("screen", input_directory, "segmenter=labels", "--manifest", path)
    assert (named.status, "would help" in named.out) == (0, False)
    assert "suspect" in next(line for line in named.out.splitlines() if line.startswith("0042"))


def test_manifest_template_existing_file_is_kept(run_cli, input_directory, write_recording):
    write_recording("FLIR1.seq")
    (input_directory / "manifest.csv").write_text("filled in")
    assert run_cli("manifest", input_directory).status == 2
    assert (input_directory / "manifest.csv").read_text() == "filled in"


def test_manifest_template_without_camera_files_is_refused(run_cli, input_directory):
    (input_directory / "notes.txt").write_text("the vet comes on Friday")
    result = run_cli("manifest", input_directory)
    assert (result.status, "no camera file" in result.err) == (2, True)
