import os
import signal

from hypothesis import HealthCheck, settings

# A shell starts background jobs with Ctrl-C ignored, and several tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Seeded, so that a failure repeats. NEARWISE_EXAMPLES=5000 makes a long hunt with fresh seeds.
_EXAMPLES = int(os.environ.get("NEARWISE_EXAMPLES", 0))
settings.register_profile(
    "nearwise",
    max_examples=_EXAMPLES or 120,
    derandomize=not _EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("nearwise")


def pytest_make_parametrize_id(val, argname):
    # Parallel workers must agree on the tests' names, and packed bytes hold the time of packing.
    return argname if isinstance(val, bytes) else None
