"""The process that runs one native check."""

import os

from engine_plugin.cli.doctor.finding import Finding
from engine_plugin.cli.doctor.native import CHECKS
from engine_plugin.workers.parent.process import Parent

if __name__ == "__main__":
    parent = Parent()
    (name,) = next(parent.packets())
    check, fix = CHECKS[name]
    try:
        parent.send(check())
    except Exception as error:
        parent.send(Finding(name, "problem", f"It cannot start: {error}", fix))
    os._exit(0)
