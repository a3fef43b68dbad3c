"""The user's mistakes."""


class Problem(ValueError):
    """Something that the user can mend. It is shown as a message, with no traceback."""
