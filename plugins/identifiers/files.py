"""Identifiers of whole files."""

from dataclasses import replace
from pathlib import Path

from mastiframe.sdk import IdentityInputs, IdentitySource, ManifestEntry, parse_file_identity


class ManifestIdentifier:
    source = IdentitySource.MANIFEST

    def identify_file(self, path: Path, inputs: IdentityInputs) -> ManifestEntry | None:
        entry = inputs.find_entry(path)
        return replace(entry, path=path) if entry and entry.cow else None


class FileNameIdentifier:
    source = IdentitySource.FILE_NAME

    def identify_file(self, path: Path, inputs: IdentityInputs) -> ManifestEntry | None:
        """A manifest overrides every name, also those of files that it does not list."""
        identity = parse_file_identity(path.stem) if inputs.manifest is None else None
        return identity and ManifestEntry(path, **identity._asdict())
