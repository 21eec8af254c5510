"""The plugin's logger. Until the game configures `logging`, it prints errors and nothing else."""

import logging

logger = logging.getLogger("engine_plugin")


class _ErrorsOnly(logging.Handler):
    """Stands where a NullHandler would, so that no warning is printed, but an error is never silent."""

    def emit(self, record: logging.LogRecord) -> None:
        if logger.handlers == [self] and not logging.root.handlers and logging.lastResort:
            logging.lastResort.handle(record)


logger.addHandler(_ErrorsOnly(logging.ERROR))
