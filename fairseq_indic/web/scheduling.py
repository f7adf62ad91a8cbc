"""Request scheduling: dynamic batching of short texts, and time slicing of long ones.

A decoder call has a fixed cost of several sentences, so under load a batch waits briefly to fill. With few clients it
never waits. Long requests run in slices, so that short ones are not blocked and cancelled ones stop.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fairseq_indic.io.files import split_into_blocks
from fairseq_indic.web.dispatch import ConcurrencyLimiter

type BatchFunction[Result] = Callable[[list[str]], Sequence[Result]]  # returns one result per text

_MAX_BATCH_CHARACTERS = 3_000
_PEAK_SECONDS = 0.2  # for which a number of concurrent texts is remembered
_MIN_LINGER_PEAK = 8  # with fewer concurrent texts, a batch never waits
_WORKERS_PER_BATCH = 2  # the engine decodes a batch's short and long sentences in parallel
_MAX_ARRIVAL_GAP_SECONDS = 0.004
_MAX_LINGER_SECONDS = 0.1
_MAX_ACTIVE_LONG_REQUESTS = 8  # these alternate slices; the others wait until one finishes
_BUSY_SLICE_SECONDS = 0.01
_IDLE_SLICE_SECONDS = 0.1
_IDLE_THRESHOLD_SECONDS = 2.0  # since the last short request


class _QueueKey(NamedTuple):
    function: BatchFunction[Any]
    loop: asyncio.AbstractEventLoop


class _QueuedText(NamedTuple):
    text: str
    future: asyncio.Future[Any]


class DynamicBatcher:
    """Combines short texts from concurrent requests into batches, which run on `worker_count` threads."""

    def __init__(self, worker_count: int) -> None:
        self._executor = ThreadPoolExecutor(worker_count, "batches")
        self._worker_count = self._idle_worker_count = worker_count
        self._queues: dict[_QueueKey, list[_QueuedText]] = {}
        self._condition = threading.Condition(threading.Lock())
        self._queued_count = self._running_count = 0  # texts
        self._peak_count, self._peak_time = 0, 0.0  # their largest recent sum, which estimates the number of clients
        self._is_lingering = False
        self._last_finish_time = self.last_submit_time = -float("inf")

    def submit[Result](self, function: BatchFunction[Result], text: str) -> asyncio.Future[Result]:
        """Queue `text` for `function`. Cancel the future to drop it."""
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        now = self.last_submit_time = time.monotonic()
        with self._condition:
            self._queues.setdefault(_QueueKey(function, loop), []).append(_QueuedText(text, future))
            self._queued_count += 1
            count = self._queued_count + self._running_count
            if count >= self._peak_count or now - self._peak_time > _PEAK_SECONDS:
                self._peak_count, self._peak_time = count, now
            if self._is_lingering:
                if self._has_full_batch():
                    self._condition.notify()
            elif self._idle_worker_count:
                self._idle_worker_count -= 1
                self._executor.submit(self._drain_queues)
        return future

    def _has_full_batch(self) -> bool:
        """Return whether enough of the recent clients are waiting. With few of them, one is enough."""
        share = min(_WORKERS_PER_BATCH / self._worker_count, 1)
        return self._peak_count < _MIN_LINGER_PEAK or self._queued_count >= share * self._peak_count

    def _drain_queues(self) -> None:
        while next_batch := self._pop_batch():
            (function, loop), batch = next_batch
            active = [item for item in batch if not item.future.cancelled()]
            results = _run_batch(function, [item.text for item in active]) if active else []
            with self._condition:
                self._running_count -= len(batch)
                self._last_finish_time = time.monotonic()
            with suppress(RuntimeError):  # the loop was closed by a forced exit
                loop.call_soon_threadsafe(_resolve_futures, active, results)

    def _pop_batch(self) -> tuple[_QueueKey, list[_QueuedText]] | None:
        """Wait for a batch, and return it. None means that the worker is idle."""
        with self._condition:
            if not self._queues or self._is_lingering:
                self._idle_worker_count += 1
                return None
            self._is_lingering = True
            self._linger()
            self._is_lingering = False
            key, batch = self._take_texts()
            self._queued_count -= len(batch)
            self._running_count += len(batch)
            if self._queues and self._idle_worker_count:
                self._idle_worker_count -= 1
                self._executor.submit(self._drain_queues)
            return key, batch

    def _linger(self) -> None:
        """Wait until a batch is full, as long as requests keep arriving or a running batch's clients may return."""
        deadline = time.monotonic() + _MAX_LINGER_SECONDS
        while not self._has_full_batch():
            now = time.monotonic()
            last_event_time = now if self._running_count else max(self.last_submit_time, self._last_finish_time)
            if (timeout := min(last_event_time + _MAX_ARRIVAL_GAP_SECONDS, deadline) - now) <= 0:
                return
            self._condition.wait(timeout)

    def _take_texts(self) -> tuple[_QueueKey, list[_QueuedText]]:
        """Take from the oldest queue. What remains of it goes last, so that no function starves."""
        key = next(iter(self._queues))
        queue = self._queues.pop(key)
        batch = next(split_into_blocks(queue, _MAX_BATCH_CHARACTERS, lambda item: len(item.text) + 1))
        if remaining := queue[len(batch) :]:
            self._queues[key] = remaining
        return key, batch


def _run_batch(function: BatchFunction[Any], texts: list[str]) -> Sequence[Any]:
    """Return a result or an exception per text. A failed batch is retried text by text, to isolate the failure."""
    try:
        return function(texts)
    except Exception as error:
        return [error] if len(texts) == 1 else [_run_batch(function, [text])[0] for text in texts]


def _resolve_futures(batch: list[_QueuedText], results: Sequence[Any]) -> None:
    for (_, future), result in zip(batch, results, strict=True):
        if not future.cancelled():
            (future.set_exception if isinstance(result, Exception) else future.set_result)(result)


@dataclass(frozen=True)
class RequestTimeSlicer:
    """The `TimeSlicer` of one long request."""

    slice_executor: Executor  # one thread, which runs the slices of all long requests in FIFO order
    batcher: DynamicBatcher
    cancelled: threading.Event = field(default_factory=threading.Event)

    def get_slice_seconds(self) -> float:
        """Return the target duration of a slice, which is shorter while short requests are arriving."""
        is_idle = time.monotonic() - self.batcher.last_submit_time > _IDLE_THRESHOLD_SECONDS
        return _IDLE_SLICE_SECONDS if is_idle else _BUSY_SLICE_SECONDS

    def run_slice[Result](self, function: Callable[[], Result]) -> Result:
        """Run `function` after the slices that are already queued, unless the request is cancelled by then."""

        def run_unless_cancelled() -> Result:
            if self.cancelled.is_set():
                raise CancelledError
            return function()

        return self.slice_executor.submit(run_unless_cancelled).result()


class LongRequestExecutor:
    """Runs long requests on threads, and accepts up to `max_queue` of them."""

    def __init__(self, max_queue: int, batcher: DynamicBatcher) -> None:
        self._limiter = ConcurrencyLimiter(max_queue, "long texts")
        self._request_executor = ThreadPoolExecutor(_MAX_ACTIVE_LONG_REQUESTS, "long")
        self._slice_executor = ThreadPoolExecutor(1, "slices")
        self._batcher = batcher

    async def run[Result](self, function: Callable[[RequestTimeSlicer], Result]) -> Result:
        """Call `function` with a new slicer. If this coroutine is cancelled, the next slice raises CancelledError."""
        slicer = RequestTimeSlicer(self._slice_executor, self._batcher)
        with self._limiter.acquire():
            try:
                return await asyncio.wrap_future(self._request_executor.submit(function, slicer))
            finally:
                slicer.cancelled.set()
