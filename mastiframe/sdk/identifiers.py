"""The interface of identifiers, which say which cow a file or a passage shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.observations import Observation
from mastiframe.domain.passages import TagRead, TagReport
from mastiframe.io.manifest import ManifestEntry
from mastiframe.io.paths import make_file_key


@dataclass(frozen=True)
class IdentityInputs:
    """What the user gave besides the camera files.

    Attributes:
        manifest: The rows of `--manifest` by file, or None without that option.
        rfid: The path of `--rfid`, a tag reader's log. It may grow between calls.
        tags: The path of `--tags`, a list of tags and cow numbers.
        sheet: The config's `sheet` section, for `read_table`.
        is_growing: Whether the reader may be in the middle of writing a line of `rfid`.
    """

    manifest: Mapping[str, ManifestEntry] | None = None
    rfid: Path | None = None
    tags: Path | None = None
    sheet: Mapping[str, Any] = field(default_factory=dict)
    is_growing: bool = False

    def find_entry(self, path: Path) -> ManifestEntry | None:
        """Return the manifest's row for the file at `path`, or None if it has none."""
        return self.manifest.get(make_file_key(path)) if self.manifest else None


class Identification(NamedTuple):
    """The result of `PassageIdentifier.identify_passages`.

    Attributes:
        reads: For each observation, the read that names it, or None.
        report: How the reads matched, for the report.
    """

    reads: Sequence[TagRead | None]
    report: TagReport


@runtime_checkable
class FileIdentifier(Protocol):
    """An identifier that names a whole file before it is measured.

    Attributes:
        source: The `identity_source` of the observations that it names.
    """

    source: IdentitySource

    def identify_file(self, path: Path, inputs: IdentityInputs, /) -> ManifestEntry | None:
        """Return the cow that the file at `path` shows, or None to defer to the next identifier."""


@runtime_checkable
class PassageIdentifier(Protocol):
    """An identifier that names measured observations by their times.

    Attributes:
        source: The `identity_source` of the observations that it names.
    """

    source: IdentitySource

    def identify_passages(
        self, observations: Sequence[Observation], inputs: IdentityInputs, /
    ) -> Identification | None:
        """Return a read for each of `observations` that is clearly one cow's; None without input.

        Raises:
            InputError: A file of `inputs` is malformed.
        """
