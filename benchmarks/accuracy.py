"""Word error rate: the plugin's path against full-window greedy decoding of the same weights."""

import re
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter, sleep

import jiwer
from faster_whisper import WhisperModel, decode_audio

import engine_plugin as ep
from benchmarks import clips, contenders

_HINTED = ep.AsrOptions(hotwords="Brom, sword, shield, Harrowgale, Aldric, Mira, Emberwick, Heron, cider, bread.")


def report(speech: Path) -> Iterator[str]:
    truth = clips.transcripts(speech)
    whisper = WhisperModel(contenders.weights(contenders.ASR), compute_type="int8", cpu_threads=contenders.CORES)
    with ep.Engine(mode="compute") as ai:
        asr = ai.create("asr", contenders.ASR)
        ai.wait_ready()
        ways: dict[str, Callable[[Path], str]] = {
            "full-window greedy": lambda file: contenders.transcribe(whisper, decode_audio(str(file))),
            "plugin, whole clip": lambda file: asr.evaluate(audio=file)["text"],
            "plugin, streamed": lambda file: _streamed(ai, asr, file),
            "plugin, with a character's hints": lambda file: asr.evaluate(audio=file, options=_HINTED)["text"],
        }
        heard: dict[str, list[tuple[str, float]]] = {name: [] for name in ways}
        for file in truth:
            for name, way in ways.items():
                start = perf_counter()
                heard[name].append((way(file), perf_counter() - start))
    for name, results in heard.items():
        rate = jiwer.wer([_plain(text) for text in truth.values()], [_plain(text) for text, _ in results])
        median_ms = 1000 * statistics.median(seconds for _, seconds in results)
        yield f"{name}: word error rate {rate:.1%}, median {median_ms:.0f} ms per clip, {len(results)} clips"


def _streamed(ai: ep.Engine, asr: ep.Instance, file: Path) -> str:
    """A stream commits at pauses, so it may cut a clip where the whole-clip path would not."""
    results: list[ep.Result] = []
    stream = asr.stream(results.append)
    stream.push(file)
    stream.stop()
    while not stream.done:
        sleep(0.005)
        ai.begin_frame()
        ai.end_frame()
    return str(results[-1].outputs["text"])


def _plain(text: str) -> str:
    return " ".join(re.sub(r"[^\w\s]", "", text.lower().replace("-", " ")).split())
