"""Children of a frozen game, where `sys.executable` is the game itself.

Our PyInstaller hook runs before the game's script. Given `CHILD_FLAG`, it runs a child in its place.
"""

import os
import plistlib
import runpy
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from engine_plugin.core.errors import WorkerError

CHILD_FLAG = "--engine-plugin-child"
CHILD_MODULE = "engine_plugin.workers.child.main"


def hook_folders() -> list[str]:
    """PyInstaller finds this through the pyinstaller40 entry point."""
    return [str(Path(__file__).with_name("pyinstaller_hooks"))]


def may_record() -> bool:
    """macOS ends a bundled program that opens a microphone without having said why it wants one."""
    bundle = Path(sys.executable).parent.parent / "Info.plist"
    if sys.platform == "darwin" and getattr(sys, "frozen", False) and bundle.exists():
        return "NSMicrophoneUsageDescription" in plistlib.loads(bundle.read_bytes())
    return True


def child_command(service: str) -> list[str]:
    # Without the hook the command would open a second game, and that one a third.
    if getattr(sys, "engine_plugin_child_flag", None) != CHILD_FLAG:
        raise WorkerError(
            "This frozen game cannot start workers, as it was built without engine-plugin's hook. "
            "Build it with PyInstaller, in an environment where engine-plugin is installed with pip."
        )
    return [sys.executable, CHILD_FLAG, service]


def run_child(service: str) -> NoReturn:
    """It never raises: a windowed build would show the player a dialog box, and wait."""
    try:
        if sys.stderr is None:
            sys.stdout = sys.stderr = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
        if not service.startswith("engine_plugin."):
            raise WorkerError(f"{service} is not one of engine-plugin's modules.")
        runpy.run_module(CHILD_MODULE, run_name="__main__")
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
