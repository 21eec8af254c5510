"""The Debian packages that the sample and the tests need, each with the library or program that shows it is there."""

import ctypes.util
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from scripts.installing import say

PLAYING = {"libgl1": "GL", "libegl1": "EGL"}
DRAWING = PLAYING | {"libegl-mesa0": "EGL_mesa", "libglx-mesa0": "GLX_mesa"}
SOUND = {"pulseaudio": "pulseaudio", "pulseaudio-utils": "paplay"}
TESTING = {
    **DRAWING,
    **SOUND,
    # For the game libraries that the examples use. fontconfig brings a font, without which pyglet draws no text.
    **{"libfontconfig1": "fontconfig", "libxcursor1": "Xcursor", "libxi6": "Xi", "libxrandr2": "Xrandr"},
    **{"fontconfig": "fc-list", "xvfb": "Xvfb", "xdotool": "xdotool", "g++": "g++", "chromium": "chromium"},
    **{"libvulkan1": "vulkan", "mesa-vulkan-drivers": "vulkan_lvp"},
}
LAVAPIPE = DRAWING | {
    **{"g++": "g++", "glslc": "glslc", "mesa-vulkan-drivers": "vulkan_lvp"},
    **{"libvulkan-dev": "/usr/include/vulkan/vulkan.hpp"},
}
WINE = SOUND | {"wine": "wine", "wine64": "/usr/lib/wine", "g++-mingw-w64-x86-64-posix": "x86_64-w64-mingw32-g++-posix"}


def install(wanted: Mapping[str, str], *, required: bool = True) -> None:
    """It asks for no password. Where it may not install, it prints the command."""
    if sys.platform != "linux":
        return
    missing = [package for package, sign in wanted.items() if not _is_there(sign)]
    if not missing:
        return
    missing += ["libgl1-mesa-dri"] * bool(DRAWING.keys() & missing)
    command = ["apt-get", "install", "-y", "-q", "--no-install-recommends", *missing]
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    allowed = not sudo or (shutil.which("sudo") and not subprocess.call([*sudo, "true"], stderr=subprocess.DEVNULL))
    if allowed and shutil.which("apt-get"):
        say("installing " + ", ".join(missing))
        subprocess.call([*sudo, "apt-get", "update", "-q"], stdout=sys.stderr)
        if not subprocess.call([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *command], stdout=sys.stderr):
            return
    say("system packages are missing. Install these, or your system's equivalents:\n  sudo " + " ".join(command))
    if required:
        sys.exit(1)


def _is_there(sign: str) -> bool:
    return Path(sign).exists() if "/" in sign else bool(shutil.which(sign) or ctypes.util.find_library(sign))
