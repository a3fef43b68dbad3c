"""What a command may do because the process is its own, and a library may not."""

import gc
import importlib
import os
import signal
import socket
import sys
import threading
import time

from nearwise.runtime.files import remove_scratch_folders

_GRACE = 0.4  # seconds in which an interrupted command may still end by itself
_SHOW_CURSOR = b"\x1b[?25h\n"  # a progress bar hides it


def stop_promptly_on_signals() -> None:
    """Have Ctrl-C and SIGTERM raise an exception, and end the process soon even if that is not seen.

    Python runs a handler only once the library call in progress has returned, which may take many seconds
    on a large table. It notes the signal on its wake-up socket at once.
    """
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())

    def watch() -> None:
        while (number := receiver.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
            pass
        time.sleep(_GRACE)
        remove_scratch_folders()
        if os.isatty(2):
            os.write(2, _SHOW_CURSOR)
        os._exit(128 + number)

    threading.Thread(target=watch, daemon=True).start()


def take_back_ctrl_c() -> None:
    """Importing Polars sets a handler under which Ctrl-C does not end a wait for input."""
    signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))


def collect_garbage_rarely() -> None:
    """Imports make a great many lasting objects. Searching them would take a fifth of a small job's time."""
    gc.set_threshold(100_000, 10, 1000)


def import_scikit_learn() -> None:
    """Import it without pandas, which it loads if it can: that would take a tenth of a small job's time."""
    if "pandas" in sys.modules:
        return
    sys.modules["pandas"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("sklearn.base")
    finally:
        del sys.modules["pandas"]
