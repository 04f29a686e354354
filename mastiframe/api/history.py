"""`history`: a herd file's observations."""

from collections.abc import Iterator
from datetime import date
from itertools import chain
from pathlib import Path

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.config.overrides import Override, compose_config
from mastiframe.config.schema import Config
from mastiframe.domain.identity import normalize_cow_id, normalize_farm_id
from mastiframe.domain.observations import Observation
from mastiframe.herd.repository import queries, records
from mastiframe.herd.service import Herd, parse_day_setting
from mastiframe.io.paths import PathLike
from mastiframe.reporting.result_lists import ObservationList

_PAGE_SIZE = 5000


def _get_typed_setting(config: Config, overrides: Overrides, name: str) -> str | None:
    """Return `herd.NAME` as typed. Hydra would parse `12.10` as the float 12.1."""
    value = getattr(config.herd, name)
    if value is None or isinstance(value, str):
        return value
    typed = [o.partition("=")[2] for o in overrides if Override.parse(o).key == f"herd.{name}"]
    return typed[-1] if typed else str(value)


def _is_selected(
    record: Observation, cow: str | None, farm: str | None, since: date | None
) -> bool:
    return (
        (cow is None or record.cow_key.cow == normalize_cow_id(cow))
        and (farm is None or record.cow_key.farm == normalize_farm_id(farm))
        and str(record.clock or "") >= str(since or "")
    )


def iterate_history_pages(herd: PathLike, overrides: Overrides = ()) -> Iterator[list[Observation]]:
    """Yield `history` in pages, each from its own transaction, so that no writer is blocked."""
    config = compose_config(overrides)
    cow, farm = (_get_typed_setting(config, overrides, name) for name in ("cow", "farm"))
    since = parse_day_setting(config, "since")
    with Herd(Path(herd), config) as herd_file:
        if config.herd.list_replaced:
            with herd_file.open_transaction() as db:
                replaced = records.load_replaced(db)
            yield [record for record in replaced if _is_selected(record, cow, farm, since)]
            return
        with herd_file.open_transaction() as db:
            keys = queries.find_by_cow(db, cow, farm, since)
        for start in range(0, len(keys) or 1, _PAGE_SIZE):
            with herd_file.open_transaction() as db:
                page = records.load_as_judged(db, keys[start : start + _PAGE_SIZE])
                observations = records.attach_settings(db, page)
            yield observations


@expand_overrides
def history(herd: PathLike, *, overrides: Overrides = ()) -> ObservationList:
    """Return the observations in the herd file `herd`, oldest first.

    The `overrides` `herd.cow`, `herd.farm` and `herd.since` filter them, and
    `herd.list_replaced=true` selects the replaced records instead of the current ones. Their
    `parameters` also hold the `model`, the `method` and, as JSON, the `settings`.

    Raises `UsageError` if `herd` does not exist, and `InputError` if it is not a herd file.
    """
    return ObservationList(chain.from_iterable(iterate_history_pages(herd, overrides)))
