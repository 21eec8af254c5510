"""Every error that the plugin raises or reports. A message names the cause and the fix."""

ENGINE_CLOSED = "The engine is closed. Make a new Engine()."


class Error(Exception):
    """The base class of every error that the plugin raises or reports."""


class InputError(Error, ValueError):
    """An argument, slot, option or file that the caller gave cannot be used."""


class LimitError(InputError):
    """An input or a queue is past one of the limits in `core.limits`."""


class UnsupportedError(InputError):
    """An endpoint cannot honour an option. Another place may."""


class CloudError(Error):
    """An endpoint could not be reached, refused a request or sent a bad reply."""

    status: int | None = None
    """The HTTP status, if it refused."""
    retry_after_s: float | None = None
    """How long the endpoint asked to be left alone, if it said."""


class ModelError(Error):
    """A model could not be found, downloaded or loaded."""


class WorkerError(Error):
    """A worker process died or failed while it ran a job."""


class GpuError(Error):
    """The graphics card, its driver or a library for it is missing, full or has failed."""


class MicrophoneError(Error):
    """The microphone is missing, muted or was unplugged."""


class SpeakerError(Error):
    """The speakers are missing or were unplugged."""


class CallbackError(Error):
    """One of the game's callbacks raised. The original exception is `__cause__`."""


class ClosedError(Error):
    """The engine, instance or stream was used after it ended."""


def unreadable(what: str, path: object, error: OSError) -> str:
    """Say why a file could not be opened."""
    if isinstance(error, FileNotFoundError):
        return f"The {what} {path} does not exist. Check the path."
    if isinstance(error, IsADirectoryError):
        return f"The {what} {path} is a folder. Give the path of a file."
    if isinstance(error, PermissionError):
        return f"Permission to read the {what} {path} was denied. Give this user read access."
    return f"The {what} {path} could not be read: {error.strerror or error}."
