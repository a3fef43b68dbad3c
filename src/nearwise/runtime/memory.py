"""How much memory this process may use. Past a container's limit it is killed, not told."""

import contextlib
import math
import os
import sys
from pathlib import Path

# Where a container shows its own limit, under cgroup v2 and v1. With no limit, the first holds "max".
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def memory_limit() -> float:
    """Bytes: the least of what the machine has, and what its container and `ulimit` allow."""
    if sys.platform == "win32":  # it promises no memory that it lacks, so allocating raises MemoryError
        return math.inf
    import resource

    caps = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits = [cap for cap in caps if cap != resource.RLIM_INFINITY]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(path.read_bytes()))
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])
