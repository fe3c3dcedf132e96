"""What the detector has done, for its diagnostics."""

import collections
import threading
import time
from typing import Any, Counter, DefaultDict, Dict, List, Mapping, NamedTuple, Optional

import numpy as np


class Period(NamedTuple):
    counts: Counter[str]
    error: str  # the last one
    values: Dict[str, Any]


class Statistics:
    """Counts since activation, and timings since the last `take`. Any thread may add to them."""

    EVENTS = ("received", "processed", "dropped", "failed", "capped")

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._totals: Counter[str] = collections.Counter()
        self.last_arrival = time.monotonic()
        self._waiting_since: Optional[float] = None
        self._begin_period()

    def seconds_unanswered(self) -> float:
        since = self._waiting_since
        return 0.0 if since is None else time.monotonic() - since

    def arrived(self, dropped: int) -> None:
        with self._lock:
            self.last_arrival = time.monotonic()
            self._waiting_since = self._waiting_since or self.last_arrival
            self._counts["received"] += 1
            self._counts["dropped"] += dropped

    def processed(self, seconds: Mapping[str, float], capped: bool) -> None:
        with self._lock:
            self._waiting_since = None
            self._counts["processed"] += 1
            self._counts["capped"] += capped
            for stage, value in seconds.items():
                self._seconds[stage].append(value)

    def failed(self, error: str) -> None:
        with self._lock:
            self._waiting_since = None
            self._counts["failed"] += 1
            self._error = error

    def take(self) -> Period:
        with self._lock:
            counts, error, seconds, began = self._counts, self._error, self._seconds, self._began
            self._begin_period()
        self._totals.update(counts)
        values: Dict[str, Any] = {"rate_hz": round(counts["processed"] / (self._began - began), 1)}
        values.update(
            {f"{stage}_ms": round(1e3 * float(np.median(x)), 2) for stage, x in seconds.items()}
        )
        values.update({event: self._totals[event] for event in self.EVENTS})
        return Period(counts, error, values)

    def _begin_period(self) -> None:
        self._began = time.monotonic()
        self._counts: Counter[str] = collections.Counter()
        self._seconds: DefaultDict[str, List[float]] = collections.defaultdict(list)
        self._error = ""
