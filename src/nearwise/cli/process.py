"""What a command may do because the process is its own, and a library may not."""

import contextlib
import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator

_RESET_LINE = b"\r\x1b[K\x1b[?25h"  # wipes a progress bar, and shows the cursor that it hid


def stop_promptly_on_signals() -> None:
    """End the process on Ctrl-C or SIGTERM, with no exception that a library could swallow or print.

    Python runs a handler only once the library call in progress has returned, which may take many seconds
    on a large table. It notes the signal on its wake-up socket at once, so a thread listens there.
    """
    stopping = [each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) != signal.SIG_IGN]
    for each in stopping:
        signal.signal(each, _stop)
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())

    def listen() -> None:
        while (number := receiver.recv(1)[0]) not in stopping:
            pass
        _stop(number)

    threading.Thread(target=listen, daemon=True).start()


def _stop(number: int, frame: object = None) -> None:
    # It is slow to import, and if it has not been, there is nothing to remove.
    getattr(sys.modules.get("nearwise.runtime"), "remove_scratch_folders", lambda: None)()
    if os.isatty(2):
        os.write(2, _RESET_LINE)
    os._exit(128 + number)


def take_back_ctrl_c() -> None:
    """Importing Polars sets a handler under which Ctrl-C does not end a wait for input."""
    signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))


@contextlib.contextmanager
def collecting_garbage_rarely() -> Iterator[None]:
    """Imports make a great many lasting objects. Searching them would take a fifth of a small job's time."""
    gc.set_threshold(100_000, 10, 1000)
    try:
        yield
    finally:
        gc.freeze()  # or the way out would search every object once more


def limit_polars_threads() -> None:
    """Polars heeds its own variable alone, and reads that when it is imported."""
    from nearwise.runtime import environment_limits

    if limits := environment_limits():
        os.environ.setdefault("POLARS_MAX_THREADS", str(min(limits)))
