"""The conformance checks of identifiers. A wrong name is worse than none."""

from contextlib import suppress
from copy import deepcopy
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.observations import Observation
from mastiframe.errors import InputError
from mastiframe.io.manifest import read_manifest
from mastiframe.io.writers import write_files
from mastiframe.sdk.identifiers import FileIdentifier, IdentityInputs, PassageIdentifier
from mastiframe.testing.subject import Subject
from mastiframe.testing.synthetic_frames import make_scene, write_annotated_frame

# Uneven gaps, so that a clock offset can be estimated.
_PASSAGE_TIMES = [
    datetime(2027, 3, 14, 6) + timedelta(seconds=offset_s)
    for offset_s in (0, 14, 51, 72, 133, 150, 199, 227, 301, 320, 363, 417)
]


def _build_identifier(subject: Subject) -> Any:
    identifier = subject.build_component()
    assert isinstance(identifier, FileIdentifier | PassageIdentifier), (
        "an identifier needs `source`, and `identify_file` or `identify_passages`"
    )
    assert IdentitySource(identifier.source) != IdentitySource.NONE
    return identifier


def _write_image(directory: Path, stem: str) -> Path:
    write_annotated_frame(directory, stem, *make_scene())
    return directory / f"{stem}.png"


def _make_passages(times: Any) -> list[Observation]:
    measured: dict[str, Any] = {"frames": 20, "identity_source": IdentitySource.NONE}
    return [
        Observation(f"passage {index}", "left", time, features={"udder_c": 37.0}, **measured)
        for index, time in enumerate(times)
    ]


def _list_reads(identifier: PassageIdentifier, passages: Any, inputs: IdentityInputs) -> list[Any]:
    result = identifier.identify_passages(passages, inputs)
    reads = list(result.reads) if result else [None] * len(passages)
    assert len(reads) == len(passages), "`reads` needs one item per observation"
    return reads


def _check_file_names(identifier: FileIdentifier, subject: Subject, directory: Path) -> None:
    paths = [_write_image(directory, stem) for stem in ("1234_left", "IMG_0001")]
    paths += filter(None, [subject.sample])
    write_files(directory, {"manifest.csv": "file,cow\nIMG_0001.png,77\n"})
    for inputs in (IdentityInputs(), IdentityInputs(read_manifest(directory / "manifest.csv", {}))):
        entries = [identifier.identify_file(path, inputs) for path in paths]
        for path, entry in zip(paths, entries, strict=True):
            assert entry is None or (entry.path == path and entry.cow), (
                "an entry needs path and cow"
            )
        repeated = [identifier.identify_file(path, inputs) for path in reversed(paths)]
        assert repeated[::-1] == entries, "a file's cow depends on earlier calls"


def _check_passage_names(identifier: PassageIdentifier, subject: Subject, directory: Path) -> None:
    rows = (f"{time},{1000 + index}\n" for index, time in enumerate(_PASSAGE_TIMES))
    write_files(directory, {"tags.csv": "time,tag\n" + "".join(rows)})
    inputs = IdentityInputs(rfid=subject.sample or directory / "tags.csv")
    original = deepcopy(passages := _make_passages(_PASSAGE_TIMES))
    try:
        reads = _list_reads(identifier, passages, inputs)
    except InputError:
        subject.require_sample()
        raise
    assert passages == original, "an identifier must not change its arguments"
    named = list(filter(None, reads))
    assert all(read.cow for read in named), "a read needs a cow"
    assert len(set(named)) == len(named), "one read names two passages of one camera"
    reordered = _list_reads(identifier, passages[::-1], inputs)
    assert reordered[::-1] == reads, "a passage's cow depends on the order of the observations"
    assert not _list_reads(identifier, [], inputs)
    untimed = _list_reads(identifier, _make_passages([None] * len(passages)), inputs)
    assert not any(untimed), "an observation without a time was named"
    if not named:
        pytest.skip(f"no passage was named; give a sample with reads from {_PASSAGE_TIMES[0]}")


def check_identifier_names(subject: Subject, directory: Path) -> None:
    if isinstance(identifier := _build_identifier(subject), FileIdentifier):
        _check_file_names(identifier, subject, directory)
    if isinstance(identifier, PassageIdentifier):
        _check_passage_names(identifier, subject, directory)


def check_identifier_without_evidence(subject: Subject, directory: Path) -> None:
    if isinstance(identifier := _build_identifier(subject), FileIdentifier):
        entry = identifier.identify_file(_write_image(directory, "IMG_0001"), IdentityInputs())
        assert entry is None, "a camera's frame counter was taken for a cow"
    if isinstance(identifier, PassageIdentifier):
        passages = _make_passages(_PASSAGE_TIMES)
        assert not any(_list_reads(identifier, passages, IdentityInputs())), "named without a log"
        write_files(directory, {"damaged.csv": np.random.default_rng(0).bytes(500)})
        with suppress(InputError):
            reads = _list_reads(
                identifier, passages, IdentityInputs(rfid=directory / "damaged.csv")
            )
            assert not any(reads), "random bytes named a cow"
