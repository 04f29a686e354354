"""Measuring on a Dask cluster, whose workers see the same files under the same paths."""

import json
import logging
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from itertools import batched
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from mastiframe.config.schema import parse_config
from mastiframe.domain.observations import Measurement
from mastiframe.errors import InputError, UsageError
from mastiframe.pipeline.measurement import MeasurementRequest, Measurer, ProgressCallback

if TYPE_CHECKING:
    from distributed import Client, Future

# Small enough to balance the load, and large enough to amortize the scheduler's 1 ms per task.
_MAX_BATCH_SIZE = 16
_POLL_INTERVAL_S = 1
_TIMEOUT_KEY = "distributed.comm.timeouts.connect"
_measurer_lock = Lock()

log = logging.getLogger("mastiframe")


@lru_cache(1)
def _get_measurer(run_id: str, config_json: str, model: Path | None) -> Measurer:
    return Measurer(parse_config(json.loads(config_json)), model)


def _measure_batch(
    batch: Sequence[MeasurementRequest], run_id: str, config_json: str, model: Path | None
) -> list[Measurement]:
    with _measurer_lock:
        measurer = _get_measurer(run_id, config_json, model)
    with ThreadPoolExecutor(1) as pool:
        return [measurer.measure_request(request, pool, lambda count: None) for request in batch]


def _restore_paths(measurement: Measurement, request: MeasurementRequest) -> Measurement:
    """Replace the absolute paths in `measurement` with those of `request`."""
    paths = {path.absolute(): path for path in request.files}
    errors = tuple(InputError(paths.get(e.path, e.path), e.cause) for e in measurement.errors)
    parts = measurement.parts and tuple(_restore_paths(p, request) for p in measurement.parts)
    files = tuple(paths[path] for path in measurement.files)
    return replace(measurement, errors=errors, parts=parts, files=files)


def _wait_for_result(client: "Client", future: "Future[Any]", address: str) -> list[Measurement]:
    """Return the result of `future`. Raises `UsageError` if the scheduler stays without workers.

    The task is submitted first, since an adaptive cluster starts workers only for waiting tasks.
    """
    import dask.config
    from dask.utils import parse_timedelta

    timeout_s, deadline = parse_timedelta(dask.config.get(_TIMEOUT_KEY)), None
    while not future.done():
        try:
            future.exception(_POLL_INTERVAL_S)
        except TimeoutError:
            if client.nthreads():
                deadline = None
            elif deadline is None:
                log.warning("%s has no workers; waiting %g s for one", address, timeout_s)
                deadline = time.monotonic() + timeout_s
            elif time.monotonic() > deadline:
                raise UsageError(
                    f"the Dask scheduler at {address} had no workers for {timeout_s:g} s; start "
                    f"one with `dask worker {address}`, or raise Dask's {_TIMEOUT_KEY}"
                ) from None
    return future.result()


def measure_on_cluster(
    measurer: Measurer, requests: Sequence[MeasurementRequest], advance: ProgressCallback
) -> Iterator[Measurement]:
    """Yield the result of each of `requests`, in order. Dask retries a lost worker's tasks."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise UsageError("cluster needs Dask; pip install 'mastiframe[cluster]'") from error
    address = str(measurer.config.cluster)
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"no Dask scheduler answers at {address} ({error})") from error
    with client:
        thread_count = sum(client.nthreads().values()) or 1
        size = min(len(requests) // (8 * thread_count) + 1, _MAX_BATCH_SIZE)
        batches = list(batched(requests, size))
        futures = client.map(
            _measure_batch,
            [[replace(r, files=tuple(map(Path.absolute, r.files))) for r in b] for b in batches],
            run_id=uuid.uuid4().hex,
            config_json=json.dumps(
                measurer.config.replace_fields(workers=1, cluster=None).to_dict()
            ),
            model=measurer.model and measurer.model.absolute(),
            pure=False,
        )
        for batch, future in zip(batches, futures, strict=True):
            try:
                yield from map(_restore_paths, _wait_for_result(client, future, address), batch)
            except (CancelledError, CommClosedError) as error:
                message = f"lost the Dask scheduler at {address}; restart it, and run again"
                raise UsageError(message) from error
            except KilledWorker:
                cause = "was among files on which workers kept dying; screen it on its own"
                yield from (Measurement(errors=(InputError(r.files[0], cause),)) for r in batch)
            future.release()
            advance(sum(len(request.files) for request in batch))
