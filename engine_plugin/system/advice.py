"""How a player on this system gets what is missing."""

import sys

GRAPHICS_DRIVER = "Install or update the graphics driver."
RUNTIME = "Reinstall engine-plugin."
"""For a native library that does not load."""

if sys.platform == "win32":
    RUNTIME = (
        "Install Microsoft's Visual C++ Redistributable (winget install Microsoft.VCRedist.2015+.x64), "
        "or else reinstall engine-plugin."
    )
elif sys.platform == "linux":
    GRAPHICS_DRIVER += " On Debian or Ubuntu: sudo apt-get install libgl1 libegl1 libgl1-mesa-dri"
