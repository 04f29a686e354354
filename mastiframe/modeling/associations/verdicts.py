"""A model's verdicts as the outcome, in place of a milk test."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from mastiframe.config.schema import Config, DataConfig
from mastiframe.domain.identity import make_cow_key
from mastiframe.domain.observations import Observation, Verdict
from mastiframe.errors import InputError, UsageError
from mastiframe.io.tables import Sheet
from mastiframe.io.tables.milk_results import find_result_columns, infer_test_kind
from mastiframe.io.tables.milk_sheet import resolve_column
from mastiframe.modeling.associations.analysis import (
    Associations,
    analyze_associations,
    select_reference,
)

OUTCOME_COLUMN = "model verdict"


def _is_within(first: date | None, second: date | None, day_count: float) -> bool:
    return not (first and second) or abs(first.toordinal() - second.toordinal()) <= day_count


def _match_rows(
    sheet: Sheet, observations: Sequence[Observation], data: DataConfig
) -> list[set[Verdict]]:
    """Return each row's verdicts: its own, or those of its cow's images around its date."""
    if observations[0].line is not None:
        by_line = {observation.line: observation.verdict for observation in observations}
        return [{by_line[line]} if line in by_line else set() for line in sheet.lines]
    if (cow_column := resolve_column(sheet, data, "group", "cow")) is None:
        raise InputError(sheet.path, "has no cow column to match the images by; set data.group")
    farms = sheet.parse_farms(resolve_column(sheet, data, "farm", "farm"))
    keys = list(map(make_cow_key, sheet.parse_cow_ids(cow_column), farms, strict=True))
    farms_by_cow, observations_by_key = defaultdict(set), defaultdict(list)
    for key in keys:
        farms_by_cow[key.cow].add(key.farm)
    for observation in observations:
        key = observation.cow_key
        # Where only one side states a farm, the id must be on a single farm.
        if len(candidates := farms_by_cow[key.cow]) == 1 and (not key.farm or "" in candidates):
            key = key._replace(farm=min(candidates))
        observations_by_key[key].append(observation)
    times = sheet.parse_times(data.time and sheet.require_column("data.time", data.time))
    return [
        {o.verdict for o in observations_by_key[key] if _is_within(o.time, time, data.match_days)}
        for key, time in zip(keys, times, strict=True)
    ]


def _format_outcome(verdicts: set[Verdict]) -> str:
    return "1" if Verdict.SUSPECT in verdicts else "0" if verdicts == {Verdict.NORMAL} else ""


def analyze_verdicts(
    sheet: Sheet, observations: Sequence[Observation], config: Config
) -> Associations:
    """Test each variable of `sheet` against `observations`, and against its label if it has one.

    Raises:
        InputError: if the matched rows do not include both a suspect and a normal verdict.
    """
    verdicts = _match_rows(sheet, observations, config.data)
    outcomes = list(map(_format_outcome, verdicts))
    unmatched_count = verdicts.count(set())
    counts = (
        f"{outcomes.count('1'):,} suspect, {outcomes.count('0'):,} normal, "
        f"{outcomes.count('') - unmatched_count:,} undetermined, {unmatched_count:,} not screened"
    )
    if not {"0", "1"} <= set(outcomes):
        raise InputError(sheet.path, f"needs suspect and normal rows to compare, and has {counts}")
    try:
        label_columns = find_result_columns(sheet, select_reference(sheet, config.data))
    except UsageError:
        if config.data.label is not None:
            raise
        label_columns = []
    # SCC stays a variable, as in the paper.
    omitted = [name for name in label_columns if infer_test_kind(name) != "scc"]
    columns = {name: cells for name, cells in sheet.columns.items() if name not in omitted}
    data = config.data.replace_fields(label=OUTCOME_COLUMN, label_is="yes_no", positive=None)
    result = analyze_associations(
        replace(sheet, columns=columns | {OUTCOME_COLUMN: outcomes}),
        config.replace_fields(data=data),
    )
    notes = [f"The outcome is a model's verdict, not a milk test. Rows: {counts}."]
    features = observations[0].features
    if inputs := [name for name in sheet.names if any(f.startswith(name) for f in features)]:
        notes.append(f"The model reads {', '.join(inputs)}, so these are associated by design.")
    labeled = analyze_associations(sheet, config) if label_columns else None
    return replace(result, notes=notes + result.notes, against_label=labeled)
