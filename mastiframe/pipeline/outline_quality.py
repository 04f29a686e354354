"""Scores the predicted outlines that a measurement rests on, and discounts the unsure ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mastiframe.domain.anatomy import View
from mastiframe.domain.frames import REGIONS, UDDER
from mastiframe.domain.observations import Evidence, Extraction
from mastiframe.domain.outline_quality import MIN_QUALITY, describe_unsure_outline, score_outline
from mastiframe.domain.quarter_geometry import find_window
from mastiframe.pipeline.segmented_clip import SegmentedClip
from mastiframe.sdk.protocols import Resegmenting


def _enlarge_span(span: slice) -> slice:
    margin = (span.stop - span.start) // 4
    return slice(max(span.start - margin, 0), span.stop + margin)


def _score_evidence(evidence: Evidence, segmenter: Resegmenting) -> Iterator[tuple[str, float]]:
    regions = [name for name in REGIONS if name in evidence.hottest]
    if not evidence.hottest and (evidence.mask == UDDER).any():  # the extractor took no maxima
        regions = ["udder"]
    if regions:
        second_mask = segmenter.segment_perturbed(evidence.frame, evidence.mask)
        if evidence.frame.layout.view == View.REAR:
            # The mask holds this cow's udder only, and a tail may divide it into components.
            window = tuple(map(_enlarge_span, find_window(evidence.mask == UDDER)))
            yield "udder", score_outline(evidence.mask[window], second_mask[window], "udder")
            return
        for name in regions:
            yield name, score_outline(evidence.mask, second_mask, name, evidence.hottest.get(name))


def check_outlines(
    extraction: Extraction, clips: Sequence[SegmentedClip]
) -> tuple[Extraction, dict[str, float]]:
    """Return `extraction` without what unsure outlines support, and `REGION_quality` scores.

    An unsure udder invalidates the observation. An unsure eye only loses its features, since
    the udder can still be compared with other udders.
    """
    trusted_paths = {clip.recording.path for clip in clips if clip.trusted}
    segmenters = (clip.segmenter for clip in clips if not clip.trusted)
    segmenter = next((item for item in segmenters if isinstance(item, Resegmenting)), None)
    if segmenter is None or not extraction.features:
        return extraction, {}
    scores: dict[str, float] = {}
    for evidence in extraction.evidence:
        if evidence.frame.path not in trusted_paths:
            for name, score in _score_evidence(evidence, segmenter):
                scores[name] = min(score, scores.get(name, 1))
    if scores.get("udder", 1) < MIN_QUALITY["udder"]:
        problems = (*extraction.problems, describe_unsure_outline("udder"))
        extraction = replace(extraction, problems=problems)
    if scores.get("eye", 1) < MIN_QUALITY["eye"]:
        features = extraction.features.items()
        extraction = replace(
            extraction,
            features={key: v for key, v in features if not key.startswith(("eye_", "delta_"))},
            missing=(*extraction.missing, describe_unsure_outline("eye")),
        )
    return extraction, {f"{name}_quality": round(score, 2) for name, score in scores.items()}
