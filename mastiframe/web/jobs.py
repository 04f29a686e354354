"""Long tasks run in worker processes, so that they cannot delay a page by holding the GIL."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Lock, Thread
from typing import Any

from mastiframe.api.workspace import Workspace


class Job:
    """One call of `function(workspace, **arguments)` in a worker process."""

    def __init__(self, function: Callable[..., Any], workspace: Workspace, **arguments: Any):
        self.result: Any = None
        self.error: str | None = None
        self.start_time = time.monotonic()
        self.duration_s = 0.0
        self._is_canceled = False
        request = [
            f"{function.__module__}:{function.__name__}",
            [workspace.herd_path, workspace.base_model, workspace.overrides],
            arguments,
        ]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mastiframe.web.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C goes to the server alone
        )
        self._thread = Thread(target=self._exchange_messages, args=[request], daemon=True)
        self._thread.start()

    def _exchange_messages(self, request: list[Any]) -> None:
        reply = {}
        with suppress(OSError, ValueError), self._process as process:
            assert process.stdin and process.stdout
            print(json.dumps(request, default=str), file=process.stdin, flush=True)
            reply = json.loads(process.stdout.readline())
        self.duration_s = self.elapsed_s
        self.result, self.error = reply.get("result"), reply.get("error")
        if not reply and not self._is_canceled:
            self.error = f"It stopped unexpectedly (exit status {self._process.returncode})."

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.start_time

    def cancel_process(self) -> None:
        self._is_canceled = True
        self._process.kill()
        self._thread.join()


class JobRegistry:
    """The latest job for each key."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, Lock()
        self._jobs: dict[str, Job] = {}

    def get_job(self, key: str) -> Job | None:
        return self._jobs.get(key)

    def is_running(self, key: str) -> bool:
        return key in self._jobs and self._jobs[key].is_running

    def get_version(self) -> str:
        """Return a value that changes when a job starts or ends."""
        return str(hash(tuple((job.start_time, job.is_running) for job in [*self._jobs.values()])))

    def start_job(self, key: str, function: Callable[..., Any], **arguments: Any) -> bool:
        """Return False, and start nothing, if a job with this `key` is still running."""
        with self._lock:
            if self.is_running(key):
                return False
            self._jobs[key] = Job(function, self._workspace, **arguments)
            return True

    def cancel_jobs(self, *keys: str) -> None:
        """Cancel the jobs `keys`, or else all."""
        for key in self._jobs.keys() & (keys or self._jobs):
            self._jobs[key].cancel_process()
