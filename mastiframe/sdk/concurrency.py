"""Thread counts. Decoding, inference and the kernels all release the GIL."""

import os


def resolve_worker_count(setting: int | None) -> int:
    """Return the `workers` setting, or if it is None the CPU count available to this process."""
    # Python 3.12, which a GPU host may have, lacks `process_cpu_count`.
    return setting or getattr(os, "process_cpu_count", os.cpu_count)() or 1
