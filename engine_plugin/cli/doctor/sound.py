"""The microphone and the speakers, opened just as a game opens them."""

import time
from collections.abc import Callable

from engine_plugin.audio.ring import RingBuffer
from engine_plugin.cli.doctor.finding import Finding
from engine_plugin.core.errors import Error, SpeakerError
from engine_plugin.engine import Engine, runtime_of

_OPEN_WITHIN_S = 15.0
_METER_DB = 60
_QUIET_DB, _CLIPPING_DB = -45, -4


def check(microphone: str | None, speakers: str | None, listen_s: float) -> list[Finding]:
    errors: dict[str, Error] = {}
    with Engine() as ai:
        ai.on("error", lambda event: event.error and errors.setdefault(_part(event.error), event.error))
        try:
            inputs, outputs = ai.microphone.devices(), ai.speaker.devices()
        except Error as error:
            return [Finding.from_error(name, error) for name in ("microphone", "speakers")]
        if listen_s:
            heard = _listen(ai, microphone, listen_s, errors, inputs)
        else:
            heard = Finding("microphone", "warning", "Not checked.", "Leave out --listen 0.", {"devices": inputs})
        ai.speaker.open(speakers)
        _run(ai, _OPEN_WITHIN_S, lambda: ai.speaker.device or "speakers" in errors)
        if not (name := ai.speaker.device):
            failure = errors.get("speakers", "The speakers did not open in time. Restart the sound system.")
            return [heard, Finding.from_error("speakers", failure, devices=outputs)]
        return [heard, Finding("speakers", "ok", f"{name} opens.", data={"devices": outputs, "device": name})]


def judge_level(device: str, level_db: float | None, devices: list[str]) -> Finding:
    """`level_db` is the loudest moment, or None for pure silence."""
    data = {"devices": devices, "device": device, "level_db": level_db}
    if level_db is None:
        fix = "Unmute it, allow this program to use it, and speak during the check. Or try another with --microphone."
        return Finding("microphone", "problem", f"{device} gave no sound at all.", fix, data)
    detail = f"{device}, at its loudest {level_db:.0f} dB"
    if level_db < _QUIET_DB:
        fix = "Speak during the check. If you did, raise its volume in the system's settings, or move closer."
        return Finding("microphone", "warning", f"{detail}, which is too quiet for speech.", fix, data)
    if level_db > _CLIPPING_DB:
        fix = "Lower its volume in the system's settings."
        return Finding("microphone", "warning", f"{detail}, which is loud enough to distort.", fix, data)
    return Finding("microphone", "ok", f"{detail}.", data=data)


def _listen(ai: Engine, wanted: str | None, seconds: float, errors: dict[str, Error], devices: list[str]) -> Finding:
    microphone, levels = ai.microphone, [0.0]

    def measure() -> bool:
        levels.append(microphone.level)
        return "microphone" in errors

    ring = RingBuffer(runtime_of(ai).sound.buffer)
    microphone.open(wanted)
    _run(ai, _OPEN_WITHIN_S, lambda: ring.written or "microphone" in errors)
    _run(ai, seconds, measure)
    name = microphone.device
    microphone.close()
    if not name or "microphone" in errors:
        failure = errors.get("microphone", "The microphone did not open in time. Restart the sound system.")
        return Finding.from_error("microphone", failure, devices=devices)
    return judge_level(name, round((max(levels) - 1) * _METER_DB, 1) if ring.last_sound else None, devices)


def _part(error: Error) -> str:
    return "speakers" if isinstance(error, SpeakerError) else "microphone"


def _run(ai: Engine, seconds: float, until: Callable[[], object]) -> None:
    deadline = time.monotonic() + seconds
    while not until() and time.monotonic() < deadline:
        ai.begin_frame()
        ai.end_frame()
        time.sleep(0.01)
