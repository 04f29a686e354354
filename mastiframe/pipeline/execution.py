"""Runs measurements on local threads, or on the Dask cluster that the config names."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

from mastiframe.domain.observations import Measurement
from mastiframe.pipeline.measurement import MeasurementRequest, Measurer
from mastiframe.sdk.progress import show_progress

ProgressListener = Callable[[float, int], None]
"""Receives the number of files measured so far, which may be a fraction, and their total."""


def measure_requests(
    measurer: Measurer,
    requests: Sequence[MeasurementRequest],
    on_progress: ProgressListener | None = None,
) -> Iterator[Measurement]:
    """Yield the result of each of `requests`, in order."""
    file_count, done_count, lock = sum(len(request.files) for request in requests), 0.0, Lock()

    def advance(amount: float) -> None:
        nonlocal done_count
        advance_bar(amount)
        if on_progress:
            with lock:
                on_progress(done_count := min(done_count + amount, file_count), file_count)

    with show_progress("Measuring", file_count) as advance_bar:
        if measurer.config.cluster:
            from mastiframe.pipeline.dask_executor import measure_on_cluster

            yield from measure_on_cluster(measurer, requests, advance)
            return
        # Requests block on their frames, so the pools are separate. Both one long video and many
        # stills then use every core.
        with (
            ThreadPoolExecutor(measurer.workers + 1) as request_pool,
            ThreadPoolExecutor(measurer.workers) as frame_pool,
        ):
            yield from request_pool.map(
                lambda request: measurer.measure_request(request, frame_pool, advance),
                requests,
                buffersize=16 * measurer.workers,
            )
