"""Whisper as a graph: encode once, then WHILE over the decoder and its KV cache until the end token.

    python examples/whisper_graph.py RECORDING...

It downloads an ONNX export of whisper-tiny (150 MB). The whole graph is one job in one worker, so the cache never
comes back to the game. For speech recognition in a game, use ai.create("asr"), which is faster and ignores noise.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import engine_plugin as ep
from engine_plugin import graph as g

EXPORT = "Xenova/whisper-tiny"
RATE, WINDOW_S = 16_000, 30
MAX_TOKENS = 224


def spectrogram(path: str) -> Any:
    from faster_whisper.feature_extractor import FeatureExtractor  # Here, so that only the worker loads it.

    try:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError:
        raise ep.InputError(f"{path} cannot be read as sound. Give the path of a WAV, FLAC, Ogg or MP3 file.") from None
    if len(samples) > WINDOW_S * rate:
        raise ep.InputError(f"{path} is longer than Whisper's window of {WINDOW_S} s. Split it.")
    samples = soxr.resample(samples.mean(axis=1), rate, RATE)
    return FeatureExtractor()(np.pad(samples, (0, WINDOW_S * RATE - len(samples))), padding=0)[None]


def extend(tokens: list[int], logits: Any, banned: list[int]) -> list[int]:
    """With the likeliest token that is allowed."""
    scores = logits[0, -1].copy()
    scores[banned] = -np.inf
    return [*tokens, int(scores.argmax())]


class Speller:
    """A stage that is a class is made once, where it runs."""

    def __init__(self, file: str) -> None:
        self.tokenizer = Tokenizer.from_file(file)

    def __call__(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens)).strip()


def cache(outputs: g.Record, side: str) -> dict[str, Any]:
    """The keys and values for attending to the "encoder" or the "decoder", under the names that the next pass takes."""
    renamed = outputs.renamed("present", "past_key_values")
    return {name: tensor for name, tensor in renamed.items() if f".{side}." in name}


def whisper(ai: ep.Engine, language: str = "en") -> ep.Instance:
    """From the `path` of a recording to its `text`, with the text so far as a PARTIAL result after each token."""
    encoder = ai.onnx(hf_hub_download(EXPORT, "onnx/encoder_model.onnx"), outputs=["last_hidden_state"])
    decoder = ai.onnx(hf_hub_download(EXPORT, "onnx/decoder_model_merged.onnx"))
    spell = ai.stage(Speller, hf_hub_download(EXPORT, "tokenizer.json"), outputs=["text"])
    config = json.loads(Path(hf_hub_download(EXPORT, "generation_config.json")).read_bytes())
    if (spoken := config["lang_to_id"].get(f"<|{language}|>")) is None:
        raise ep.InputError(f"Whisper has no language {language!r}. Give a code such as en or de.")
    task, untimed = config["task_to_id"]["transcribe"], config["no_timestamps_token_id"]
    prompt, end = [config["decoder_start_token_id"], spoken, task, untimed], config["eos_token_id"]
    banned = config["suppress_tokens"]

    features = g.apply(spectrogram, g.input("path"))
    sound = encoder(input_features=features)["last_hidden_state"]

    # The first pass reads the prompt, and makes the keys and values of the sound that all later ones use.
    shapes: dict[str, Any] = {slot.name: slot.shape for slot in decoder.inputs if slot.name.startswith("past_key")}
    empty = {name: np.zeros((1, heads, 0, width)) for name, (_, heads, _, width) in shapes.items()}
    first = decoder(empty, input_ids=[prompt], encoder_hidden_states=sound, use_cache_branch=[False])
    fixed = cache(first, "encoder") | {"encoder_hidden_states": sound, "use_cache_branch": [True]}

    def unfinished(state: Any) -> Any:
        return g.apply(lambda tokens: tokens[-1] != end and len(tokens) < MAX_TOKENS, state["tokens"])

    def next_token(state: Any) -> Any:
        outputs = decoder(fixed, state["cache"], input_ids=[[state["tokens"][-1]]])
        tokens = g.apply(extend, state["tokens"], outputs["logits"], banned)
        return {"tokens": tokens, "cache": cache(outputs, "decoder")}

    opening = g.apply(extend, [], first["logits"], banned + config["begin_suppress_tokens"])
    start = {"tokens": opening, "cache": cache(first, "decoder")}
    last = g.while_(unfinished, next_token, start, partial=lambda state: spell(tokens=state["tokens"]))
    return ai.graph(text=spell(tokens=last["tokens"])["text"], where="worker")


def show(result: ep.Result) -> None:
    if result.state is ep.State.DONE:
        print(result.outputs["text"], flush=True)
    elif result.state is ep.State.FAILED:
        sys.exit(str(result.error))
    elif result.state is ep.State.PARTIAL and sys.stdout.isatty():
        print(result.outputs["text"][:70], end="\r", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Transcribe with Whisper written as a graph.")
    parser.add_argument("recordings", nargs="+", type=Path, help=f"WAV, FLAC, Ogg or MP3, of up to {WINDOW_S} s each")
    parser.add_argument("--language", default="en")
    options = parser.parse_args()
    with ep.Engine() as ai:
        transcribe = whisper(ai, options.language)
        for path in options.recordings:
            job = transcribe.submit(show, path=str(path.absolute()))
            while not job.done:
                ai.begin_frame()  # A game would draw here.
                ai.end_frame()
                time.sleep(1 / ai.fps)


if __name__ == "__main__":
    try:
        main()
    except ep.Error as error:
        sys.exit(str(error))
