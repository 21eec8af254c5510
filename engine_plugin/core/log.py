"""The plugin's logger. It prints nothing until the game configures `logging`, with one exception."""

import logging

from engine_plugin.core.errors import CallbackError

logger = logging.getLogger("engine_plugin")


class _Quiet(logging.Handler):
    """Stands where a NullHandler would, but lets the game's own exception through if nothing else would show it.

    Outside a callback it would have printed its traceback, and a bug that leaves no trace is hard to find.
    """

    def emit(self, record: logging.LogRecord) -> None:
        unheard = logger.handlers == [self] and not logging.root.handlers
        if unheard and logging.lastResort and any(isinstance(one, CallbackError) for one in record.args or ()):
            logging.lastResort.handle(record)


logger.addHandler(_Quiet())
