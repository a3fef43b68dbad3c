"""How much memory this process may use. Past a container's limit it is killed, not told."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MOUNT, _MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory_limit() -> float:
    """Bytes: the least of what the machine has, and what its cgroups and `ulimit` allow."""
    if sys.platform == "win32":  # it promises no memory that it lacks, so allocating raises MemoryError
        return math.inf
    import resource

    caps = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits = [cap for cap in caps if cap != resource.RLIM_INFINITY]
    for path in _limit_files():
        with contextlib.suppress(OSError, ValueError):  # a group without a limit has no file, or "max"
            limits.append(int(path.read_bytes()))
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


def _limit_files() -> Iterator[Path]:
    """Those of the process's cgroup and of each above it, since Slurm and systemd set limits midway."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:  # version 2
                yield _MOUNT / group / "memory.max"
            elif "memory" in controllers.split(","):
                yield _MOUNT / "memory" / group / "memory.limit_in_bytes"
