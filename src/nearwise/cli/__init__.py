"""The command line. docs/command-line.md describes it."""

import sys

from nearwise.cli import process


def main() -> None:
    """Run the command in `sys.argv`."""
    process.stop_promptly_on_signals()  # before any slow import
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with process.collecting_garbage_rarely():
        from nearwise.cli.app import app

        app(prog_name="nearwise")
