"""Which cow a file or a passage shows: by a manifest, a file name or a tag reader's log."""

from mastiframe import Component, hookimpl


@hookimpl
def mastiframe_identifiers() -> list[Component]:
    files, rfid = f"{__name__}.files", f"{__name__}.rfid"
    return [
        Component("manifest", f"{files}:ManifestIdentifier", "the file's row in --manifest"),
        Component("file_name", f"{files}:FileNameIdentifier", "a name such as 1234_left.seq"),
        Component("rfid", f"{rfid}:TagLogIdentifier", "the tag that --rfid logged as she passed"),
    ]
