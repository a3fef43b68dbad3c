"""The command line. docs/command-line.md describes it."""

from nearwise.cli.app import main

__all__ = ["main"]
