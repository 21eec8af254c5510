"""The checks that load native code. Each has a process, as a bad driver or build may crash or hang."""

import importlib
import importlib.util
import re
import shutil
import sys
from collections.abc import Callable
from typing import Any

from engine_plugin.backends.survey import survey
from engine_plugin.cli.doctor.finding import Finding
from engine_plugin.core.errors import Error, GpuError
from engine_plugin.core.features import FEATURES
from engine_plugin.system import advice, builds
from engine_plugin.workers.parent.call import ChildCall

_WITHIN_S = 60
_DRIVER = advice.GRAPHICS_DRIVER
_REINSTALL = f"Install a build for this processor: {builds.install_command(card=False)}"
_VOICE = '".[voice]"'
_SOFTWARE = re.compile("llvmpipe|softpipe|swiftshader|software|basic render|gdi generic", re.IGNORECASE)


def check(name: str) -> Finding:
    function, fix = CHECKS[name]
    try:
        finding: Finding = ChildCall("The check", f"{__name__}:{function.__name__}").result(_WITHIN_S)
    except Error as error:
        return Finding(name, "problem", " ".join(str(error).split()), fix)
    return finding


def judge_llama(build: str, cards: list[str], present: list[str]) -> Finding:
    """`build` is llama.cpp's own summary, such as "CPU : AVX2 = 1 | ". It finds `cards` among those `present`."""
    features = re.findall(r"(\w+) = 1\b", build)
    data = {"features": features, "cards": cards}
    detail = f"Built with {', '.join(features) or 'no extensions'}. It runs on {', '.join(cards) or 'the CPU only'}."
    if present and not cards:
        fix = f"Update the graphics driver if it is old, and run: {builds.install_command(card=True)}"
        return Finding("llama.cpp", "warning", f"{detail} {present[0]} goes unused.", fix, data)
    if not cards and not {"AVX2", "NEON"} & set(features):
        return Finding("llama.cpp", "warning", f"{detail} Without AVX2 or NEON, replies are slow.", _REINSTALL, data)
    return Finding("llama.cpp", "ok", detail, data=data)


def _has_nvidia() -> bool:
    return shutil.which("nvidia-smi") is not None


def _load(feature: str) -> None:
    importlib.import_module(FEATURES[feature].backend)


def _llama() -> Finding:
    try:
        _load("gpt")
    except (OSError, RuntimeError) as error:
        return Finding("llama.cpp", "problem", f"It does not load: {error}", f"{advice.RUNTIME} {_REINSTALL}")
    import llama_cpp

    present = builds.dedicated_cards() or ["The NVIDIA card"] * _has_nvidia()
    cards = [f"{card.description} ({card.name})" for card in survey("gpt").cards]
    return judge_llama(llama_cpp.llama_print_system_info().decode(), cards, present)


def _whisper() -> Finding:
    _load("asr")
    _load("embed")
    found = survey("asr")
    cards = [f"{card.description} ({card.name})" for card in found.cards]
    if _has_nvidia() and not cards:
        cause, _, fix = found.missing.partition("; ")
        return Finding("whisper", "warning", f"It runs on the CPU only: {cause}.", fix or _DRIVER, {"cards": cards})
    return Finding("whisper", "ok", f"It runs on {', '.join(cards) or 'the CPU only'}.", data={"cards": cards})


def _voice() -> Finding:
    _load("tts")
    if not all(map(importlib.util.find_spec, ("anyascii", "inflect", "ttstokenizer"))):
        fix = f"In engine-plugin's folder, run: {builds.pip_install(_VOICE)}"
        return Finding("voice", "warning", "The voice extra is not installed, so characters answer in text.", fix)
    others = "other languages through eSpeak" if importlib.util.find_spec("piper") else "no other language"
    return Finding("voice", "ok", f"Voices speak English, and {others}.")


def _opengl() -> Finding:
    if not importlib.util.find_spec("moderngl"):
        detail = "Not checked, as moderngl is not installed. Only the sample needs it."
        return Finding("opengl", "warning", detail, "Run: pip install moderngl")
    import moderngl

    # By default moderngl asks for unversioned library names, which only development packages install.
    glx = {"libgl": "libGL.so.1", "libx11": "libX11.so.6"}
    egl = {"backend": "egl", "libgl": "libGL.so.1", "libegl": "libEGL.so.1"}
    ways: list[dict[str, Any]] = [glx, egl] if sys.platform == "linux" else [{}]
    failures = []
    for way in ways:
        try:
            info = moderngl.create_context(330, standalone=True, **way).info
        except Exception as error:  # moderngl raises nothing more specific.
            failures.append(str(error))
            continue
        data = {"renderer": info["GL_RENDERER"], "version": info["GL_VERSION"]}
        detail = "{renderer}, OpenGL {version}.".format(**data)
        if _SOFTWARE.search(data["renderer"]):
            detail += " This draws on the cores that inference needs."
            return Finding("opengl", "warning", detail, "Install the graphics card's own driver.", data)
        return Finding("opengl", "ok", detail, data=data)
    return Finding("opengl", "warning", f"OpenGL 3.3 is not available ({'; '.join(failures)}).", _DRIVER)


def _cuda() -> Finding:
    from engine_plugin.gpu import cuda

    try:
        cards = cuda.cards()
    except GpuError as error:
        if _has_nvidia():
            return Finding.from_error("cuda", error, "warning", cards=[])
        return Finding("cuda", "ok", "There is no NVIDIA driver, and none is needed.", data={"cards": []})
    listed = [{"name": card.description, "free_mb": card.free_mb, "total_mb": card.total_mb} for card in cards]
    detail = "; ".join(f"{card.description}, {card.free_mb:.0f} MB of {card.total_mb:.0f} MB free" for card in cards)
    return Finding("cuda", "ok", f"{detail}.", data={"cards": listed})


# Each with the fix for when it crashes.
CHECKS: dict[str, tuple[Callable[[], Finding], str]] = {
    "llama.cpp": (_llama, _REINSTALL),
    "whisper": (_whisper, f"{advice.RUNTIME} Or run: pip install --force-reinstall --no-deps ctranslate2 onnxruntime"),
    "voice": (_voice, "Run: pip install --force-reinstall --no-deps onnx onnxruntime"),
    "opengl": (_opengl, _DRIVER),
    "cuda": (_cuda, "Install or update the NVIDIA driver."),
}
