"""Applies the identifiers that name passages, and says when names would have helped."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.observations import Observation, Verdict
from mastiframe.domain.passages import TagRead, TagReport
from mastiframe.pipeline.grouping import UNIDENTIFIED_MESSAGES
from mastiframe.sdk.identifiers import IdentityInputs, PassageIdentifier

_PASSAGE_HINT = (
    "Cow numbers would help: {count} undetermined for want of a comparison. With the tag "
    "reader's log, given as --rfid FILE, each cow is also compared with her herd and her history."
)
_PICTURE_HINT = (
    "Cow numbers would help: {count} undetermined for want of a comparison. With numbers, a "
    "cow's pictures are joined, and compared with her other side and her herd. Run `mastiframe "
    "manifest DIR`, fill in the cow column, and screen again with --manifest."
)


def _assign_read(observation: Observation, read: TagRead, source: IdentitySource) -> Observation:
    def drop_outdated(messages: Sequence[str]) -> tuple[str, ...]:
        return tuple(message for message in messages if message not in UNIDENTIFIED_MESSAGES)

    note = f"Tag {read.tag} was read at {read.time:%H:%M:%S} by the reader's clock."
    return replace(
        observation,
        cow=read.cow,
        side=observation.side or (observation.passage.side if observation.passage else None),
        identity_source=source,
        notes=(*drop_outdated(observation.notes), note),
        context_warnings=drop_outdated(observation.context_warnings),
    )


def identify_passages(
    identifiers: Iterable[object], observations: Sequence[Observation], inputs: IdentityInputs
) -> tuple[list[Observation], TagReport | None]:
    """Return `observations` with the names that `identifiers` find, and the last one's report.

    An observation that an identifier named before takes part again, since it holds its read and
    shows the clock offset. It is returned unchanged.

    Raises:
        InputError: A file of `inputs` is malformed.
    """
    observations, report = list(observations), None
    for identifier in (item for item in identifiers if isinstance(item, PassageIdentifier)):
        sources = (IdentitySource.NONE, identifier.source)
        indices = [i for i, o in enumerate(observations) if o.identity_source in sources]
        if result := identifier.identify_passages([observations[i] for i in indices], inputs):
            report = result.report
            for index, read in zip(indices, result.reads, strict=True):
                if read and not observations[index].is_known:
                    observations[index] = _assign_read(observations[index], read, identifier.source)
    return observations, report


def find_naming_hint(observations: Sequence[Observation]) -> str | None:
    """Return advice for farm staff if unnamed udders were measured, but compared with nothing."""
    uncompared = [
        o
        for o in observations
        if o.verdict == Verdict.UNDETERMINED and not o.is_known and o.is_valid and o.files
        if o.udder_c is not None and o.eye_c is None and not o.cautions
    ]
    pictures = [o for o in uncompared if not o.passage or o.passage.is_whole_file]
    if pictures:
        count = len({observation.files for observation in pictures})
        return _PICTURE_HINT.format(count="1 file is" if count == 1 else f"{count} files are")
    if not uncompared or any(o.identity_source == IdentitySource.RFID for o in observations):
        return None
    count = len(uncompared)
    return _PASSAGE_HINT.format(count="1 passage is" if count == 1 else f"{count} passages are")
