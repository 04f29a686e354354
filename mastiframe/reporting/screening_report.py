"""`report.html` of a screening run: the work list, and then a card for each cow."""

# Screening without a herd file must not import sqlite3.
__lazy_modules__ = ["mastiframe.herd.snapshot", "mastiframe.reporting.trend_chart"]

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from mastiframe.config.registry import STAGES
from mastiframe.config.schema import Config
from mastiframe.domain.anatomy import Quarter
from mastiframe.domain.clocks import compute_interval
from mastiframe.domain.observations import Observation, Verdict
from mastiframe.domain.outline_quality import has_unsure_outline
from mastiframe.domain.passages import TagReport
from mastiframe.domain.work_list import (
    CowResult,
    WorkItem,
    WorkList,
    make_subject_key,
    split_reason,
)
from mastiframe.herd.snapshot import HerdSnapshot
from mastiframe.io.writers import format_yaml
from mastiframe.pipeline.identification import find_naming_hint
from mastiframe.pipeline.thumbnails import get_palette_colors
from mastiframe.reporting.html import stream_template
from mastiframe.reporting.trend_chart import TrendBuilder

# A table may have a million rows.
_MAX_TABLE_COWS, _MAX_TABLE_ROWS_PER_COW = 2000, 3


@dataclass(frozen=True)
class Card:
    """What the report shows of one cow."""

    anchor: str
    observation: Observation
    """The one that decides her verdict."""
    sides: Sequence[Observation]
    """That one, and the nearest in time of each other side and view, left before right."""
    others: Sequence[Observation]
    hidden_count: int
    """How many more of her table rows are only in `results.csv`."""
    item: WorkItem | None


def _build_card(index: int, result: CowResult, item: WorkItem | None) -> Card:
    lead = result.current[0]

    def compute_distance(other: Observation) -> timedelta:
        return (
            compute_interval(lead.clock, other.clock)
            if lead.clock and other.clock
            else timedelta.max
        )

    sides = {(lead.side, lead.view, lead.line is None): lead}
    for record in sorted(result.current[1:], key=compute_distance):
        sides.setdefault((record.side, record.view, record.line is None), record)
    shown_ids = set(map(id, sides.values()))
    others = [o for o in (*result.current, *result.superseded) if id(o) not in shown_ids]
    row_limit = _MAX_TABLE_ROWS_PER_COW if lead.line else len(others)
    ordered = sorted(sides.values(), key=lambda record: (record.view == "rear", record.side or "~"))
    hidden_count = len(others[row_limit:])
    return Card(f"cow-{index}", lead, ordered, others[:row_limit], hidden_count, item)


def _list_readings(observation: Observation) -> list[tuple[str, float, bool]]:
    """Return each temperature's label and value, and whether it is of the quarter to test."""
    is_suspect = observation.verdict == Verdict.SUSPECT
    readings = [
        (str(q), observation.features.get(q.feature), is_suspect and q == observation.quarter)
        for q in Quarter
    ]
    readings += [("Udder max", observation.udder_c, False), ("Eye", observation.eye_c, False)]
    return [(label, value, is_marked) for label, value, is_marked in readings if value is not None]


def render_screening_report(
    results: Sequence[CowResult],
    work_list: WorkList,
    config: Config,
    herd: HerdSnapshot | None = None,
    tag_report: TagReport | None = None,
) -> Iterator[str]:
    """Yield the page in chunks. `results` include every cow of `work_list`."""
    items = {make_subject_key(item.observation): item for item in work_list.items}
    cards: dict[Verdict, list[Card]] = {verdict: [] for verdict in Verdict}
    counts = dict.fromkeys(Verdict, 0)
    for index, result in enumerate(results, 1):
        lead = result.current[0]
        if herd and lead.is_known and lead.cow_key in herd.sold_cows:
            continue
        counts[result.verdict] += 1
        if not lead.line or counts[result.verdict] <= _MAX_TABLE_COWS:
            cards[result.verdict].append(
                _build_card(index, result, items.get(make_subject_key(lead)))
            )
    observations = [
        record for result in results for record in (*result.current, *result.superseded)
    ]
    all_cards = [card for group in cards.values() for card in group]
    unsure = [
        (card, record)
        for card in all_cards
        for record in (*card.sides, *card.others)
        if has_unsure_outline(record)
    ]
    return stream_template(
        "screening.jinja",
        work_list=work_list,
        cards=cards,
        counts=counts,
        herd=herd,
        trends=herd and TrendBuilder(herd.visits, herd.tests, work_list.day),
        tag_report=tag_report,
        naming_hint=find_naming_hint(observations),
        unsure=unsure,
        unnamed=[card for card in all_cards if not card.observation.is_known],
        quarters=list(Quarter),
        list_readings=_list_readings,
        split_reason=split_reason,
        simulated=any(observation.simulated for observation in observations),
        palette=", ".join(get_palette_colors()),
        settings=format_yaml(config.to_dict(*STAGES, "model")),
    )
