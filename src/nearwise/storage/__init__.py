"""The model file: rows and settings in safetensors, with no pickle. docs/model-file.md describes it."""

from nearwise.storage.file import load
from nearwise.storage.saveable import Saveable

__all__ = ["Saveable", "load"]
