"""Several frames in flight, with results in order."""

import collections
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable, Deque, Generic, Iterable, Iterator, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

_BACKLOG_ITEMS = 8


class LivePipeline(Generic[Item, Output]):
    """For a source that does not wait: when all workers are busy, only the newest item is kept.

    `deliver` gets each item and its finished future, in order and one at a time. It must not raise.
    """

    def __init__(
        self,
        work: Callable[[Item], Output],
        deliver: Callable[[Item, "Future[Output]"], None],
        workers: int,
    ) -> None:
        self._work, self._deliver = work, deliver
        self._lock = threading.Lock()
        self._offered, self._turn = threading.Condition(self._lock), threading.Condition(self._lock)
        self._waiting: Deque[Item] = collections.deque()
        self._idle = workers
        self._taken = self._delivered = 0
        self._since_wait = _BACKLOG_ITEMS
        self._closed = self._abandoned = False
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(workers)]
        for thread in self._threads:
            thread.start()

    @property
    def backlog(self) -> bool:
        """Whether one of the last few items found every worker busy."""
        return self._since_wait < _BACKLOG_ITEMS

    def offer(self, item: Item) -> int:
        """Returns how many older items this one pushed out."""
        with self._lock:
            self._waiting.append(item)
            self._since_wait = 0 if len(self._waiting) > self._idle else self._since_wait + 1
            dropped = max(0, len(self._waiting) - max(1, self._idle))
            for _ in range(dropped):
                self._waiting.popleft()
            self._offered.notify()
        return dropped

    def close(self, timeout: float = 1.0) -> None:
        """Deliver the items that finish in time, and forget the rest."""
        with self._lock:
            self._closed = True
            self._offered.notify_all()
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._abandoned = True

    def _serve(self) -> None:
        while True:
            with self._lock:
                self._offered.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                item, ticket = self._waiting.popleft(), self._taken
                self._taken += 1
                self._idle -= 1
            self._process(item, ticket)
            del item  # an idle worker must not hold a frame

    def _process(self, item: Item, ticket: int) -> None:
        outcome: Future[Output] = Future()
        try:
            outcome.set_result(self._work(item))
        except Exception as error:
            outcome.set_exception(error)
        with self._lock:
            self._turn.wait_for(lambda: self._delivered == ticket)
            # Idle already, or a source in lock step could answer this result into a full pipeline.
            self._idle += 1
        if not self._abandoned:
            self._deliver(item, outcome)
        with self._lock:
            self._delivered += 1
            self._turn.notify_all()


def map_ahead(
    work: Callable[[Item], Output], items: Iterable[Item], workers: int
) -> Iterator[Output]:
    """For a source that waits: nothing is dropped, and only a few items are held at a time."""
    with ThreadPoolExecutor(workers) as pool:
        pending: Deque[Future[Output]] = collections.deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
