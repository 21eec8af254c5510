"""Speech recognition on faster-whisper."""

import importlib.util
import sys
import types

# faster-whisper imports PyAV only to decode files, which we do ourselves. It takes 130 MB and holds GPL code, so
# neither the sample's environment nor a frozen game has it.
if "av" not in sys.modules and not importlib.util.find_spec("av"):
    sys.modules["av"] = types.ModuleType("av")
