"""What a class provides in order to be saved."""

import os
from typing import Any, Self

from nearwise.storage.file import save


class Saveable:
    """A subclass is found again by its name in the `nearwise` namespace, so it must be public."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that `nearwise.load` opens. It contains the training rows and any targets.

        Nothing is pickled, so a model that holds a function, such as a metric of your own, cannot be saved.

        Parameters
        ----------
        path : str or path-like
            The file, in a folder that exists. An old file is replaced only once the new one is complete.
        """
        save(self, path)

    def _export(self) -> dict[str, Any]:
        """Rows and settings, in types that `storage.values` can encode. This is part of the file format."""
        raise NotImplementedError

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        """The inverse of `_export`. The state comes from a file, so check whatever kernels will index by.

        It also holds "device", which the caller of `load` chose.
        """
        raise NotImplementedError
