"""Turn the signals that ask a job to stop into a flag."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_requests() -> Iterator[list[str]]:
    """The names of the signals received so far. SLURM may send SIGTERM twice, so none of them kills."""
    received: list[str] = []
    # Only the main thread may set handlers.
    numbers = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT) * (threading.current_thread() is threading.main_thread())
    earlier = {
        number: signal.signal(number, lambda n, _: received.append(signal.Signals(n).name)) for number in numbers
    }
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
