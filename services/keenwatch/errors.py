"""Errors that are the user's to fix. Each message is one line that names the cause."""


class InputError(Exception):
    """A file, frame or setting cannot be used."""


class LimitError(InputError):
    """The input is past a stated limit."""
