"""The system's microphones and speakers. Runs in the sound process."""

import threading
from dataclasses import dataclass
from typing import Any

import miniaudio

from engine_plugin.core.errors import InputError

# Left to itself miniaudio falls back to a device that records silence and plays to nobody.
BACKENDS = [backend for backend in miniaudio.Backend if backend.name not in ("NULL", "CUSTOM")]


@dataclass(frozen=True)
class AudioDevices:
    identities: dict[str, Any]
    """By name."""
    default: str | None

    def match(self, wanted: str) -> str:
        """The name that is or holds `wanted`. The error is the end of a sentence."""
        names = list(self.identities)
        matches = [wanted] if wanted in names else [name for name in names if wanted.casefold() in name.casefold()]
        if len(matches) != 1:
            problem = "matches more than one device" if matches else "was not found"
            choices = ", ".join(map(repr, matches or names)) or "none"
            raise InputError(f"{wanted!r} {problem}. Plug it in, or choose from: {choices}.")
        return matches[0]


def find(*, playback: bool) -> AudioDevices:
    try:
        context = miniaudio.Devices(BACKENDS)
    except miniaudio.MiniaudioError:
        return AudioDevices({}, None)
    # The wrapper's own list does not say which is the default, and fails whole if one device is busy.
    ffi = miniaudio.ffi
    infos, count = ffi.new("ma_device_info**"), ffi.new("ma_uint32*")
    places = (infos, count, ffi.NULL, ffi.NULL) if playback else (ffi.NULL, ffi.NULL, infos, count)
    miniaudio.lib.ma_context_get_devices(context._context, *places)  # noqa: SLF001
    identities: dict[str, Any] = {}
    default = None
    for info in (infos[0][index] for index in range(count[0])):
        name = ffi.string(info.name).decode(errors="replace")
        if name.startswith("Discard all samples"):  # ALSA's null device.
            continue
        if name in identities:
            name = f"{name} ({len(identities) + 1})"
        identities[name] = ffi.new("ma_device_id*", info.id)
        # With no microphone, PulseAudio's default is what the speakers play.
        if info.isDefault and not name.startswith("Monitor of"):
            default = name
    return AudioDevices(identities, default)


def abandon(device: Any) -> None:
    """Closing a device that has vanished can block for ever, and must not hold up the next one."""
    if device:
        device.callback_generator = None
        threading.Thread(target=device.close, daemon=True).start()
