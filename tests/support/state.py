"""What a library must leave as it found it."""

import random
import warnings

import numpy as np
import threadpoolctl


def global_state():
    return (
        threadpoolctl.threadpool_info(),
        list(warnings.filters),
        np.geterr(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002 (the global generator is the point)
        random.getstate(),
    )
