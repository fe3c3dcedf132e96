"""Ends the `uav` command promptly and tidily on Ctrl-C or SIGTERM, wherever it has got to."""

import atexit
import contextlib
import os
import signal
import sys
import threading
import time
import traceback
from types import FrameType
from typing import Iterator, Optional

from uav_transport.segments import remove_segments, segments_of

_INTERRUPTED = 130
_GRACE_SECONDS = 1.5
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def stop_on_signals() -> Iterator[None]:
    """For the whole life of a process. A signal unwinds the block, which has a time limit."""
    signalled = threading.Event()
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    threading.Thread(target=_enforce_limit, args=(reader, signalled), daemon=True).start()

    def interrupt(_number: int, frame: Optional[FrameType]) -> None:
        signalled.set()
        _ignore_signals()  # a second Ctrl-C must not cut the tidying short
        # Compiled libraries turn an exception during their import into another, or abort.
        if any("importlib._boot" in f.f_code.co_filename for f, _ in traceback.walk_stack(frame)):
            _leave()
        raise KeyboardInterrupt

    for number in _SIGNALS:
        signal.signal(number, interrupt)
    try:
        yield
    except BaseException:
        if signalled.is_set():
            _leave()
        raise
    finally:
        _ignore_signals()


def _enforce_limit(signal_numbers: int, signalled: threading.Event) -> None:
    """Python runs no handler during a library's call, and an engine takes minutes to build."""
    while os.read(signal_numbers, 1)[0] not in _SIGNALS:
        pass
    signalled.set()
    time.sleep(_GRACE_SECONDS)
    _leave()


def _ignore_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)


def _leave() -> None:
    """Waits for no thread."""
    try:
        atexit._run_exitfuncs()  # removes temporary folders, drafts among them, and ends workers
        remove_segments(segments_of(os.getpid()))
        sys.stdout.flush()
    finally:
        os._exit(_INTERRUPTED)
