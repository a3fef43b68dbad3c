"""The model file: rows and settings in safetensors, with no pickle. See docs/appendix/file-format.md."""

from nearwise.storage.file import load
from nearwise.storage.saveable import Saveable
