"""Errors that are the user's to fix. Each message is one line that names the cause."""


class InputError(Exception):
    """A file, frame or setting cannot be used."""


class LimitError(InputError):
    """The input is past a stated limit."""


class NotFoundError(InputError):
    """There is no camera, incident or clip of that name."""


class ExistsError(InputError):
    """The name is taken."""


class ConflictError(InputError):
    """The change would undo one that somebody else has made."""


class CursorError(InputError):
    """The log cannot go on from that cursor without missing updates."""


class UnavailableError(InputError):
    """A model, or something else that the server needs, cannot be used for now. The request itself was sound."""


class StoreError(UnavailableError):
    """The database or the evidence folder cannot be used for now."""


class LeaseError(StoreError):
    """Another Coordinator has taken the work over, or this one is stopping."""


class IdleError(InputError):
    """A client has stopped sending or reading."""


class CutOffError(InputError):
    """A resumable stream's input has stopped short of its end."""
