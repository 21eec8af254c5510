"""Stable Diffusion as a graph: the text encoder, a FOLD of network and scheduler, then the decoder.

    python examples/diffusion_graph.py FOLDER "a mossy stone wall"

FOLDER is an ONNX export of Stable Diffusion 1 or 2, laid out as diffusers and Optimum write it. The picture forms in
a texture while the frame loop runs.
It does not take SDXL, its UNet must take a batch of two, and the safety checker is not run.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import moderngl
import numpy as np
import pygame
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

import engine_plugin as ep
from engine_plugin import graph as g

PROMPT_TOKENS = 77
START, END = "<|startoftext|>", "<|endoftext|>"
CLIP_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
FILES = (
    *(f"{network}/model.onnx" for network in ("text_encoder", "unet", "vae_decoder")),
    *("tokenizer/vocab.json", "tokenizer/merges.txt", "scheduler/scheduler_config.json"),
)


def settings(file: Path, **defaults: Any) -> dict[str, Any]:
    """Older exports leave out many keys, and some whole files."""
    return defaults | (json.loads(file.read_bytes()) if file.exists() else {})


class Clip:
    """CLIP's tokenizer, which an export stores as a vocabulary and a list of merges."""

    def __init__(self, folder: Path) -> None:
        pairs = models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt"), end_of_word_suffix="</w>")
        self.tokenizer = Tokenizer(pairs)
        self.tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
        words = pre_tokenizers.Split(Regex(CLIP_WORDS), "removed", invert=True)
        as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        self.tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, as_bytes])
        pad = settings(folder / "special_tokens_map.json", pad_token=END)["pad_token"]
        spellings = START, END, pad if isinstance(pad, str) else pad["content"]
        self.start, self.end, self.pad = map(self.tokenizer.token_to_id, spellings)

    def __call__(self, texts: list[str]) -> Any:
        rows = [[self.start, *self.tokenizer.encode(text).ids[: PROMPT_TOKENS - 2], self.end] for text in texts]
        return np.array([row + [self.pad] * (PROMPT_TOKENS - len(row)) for row in rows])


class Ddim:
    """The DDIM scheduler. It suits any export, whichever scheduler that names: it needs only the noise schedule."""

    def __init__(self, file: Path) -> None:
        config = settings(file, prediction_type="epsilon", timestep_spacing="leading", steps_offset=1)
        power = {"linear": 1, "scaled_linear": 2}.get(config["beta_schedule"])
        if not power or config["prediction_type"] not in ("epsilon", "v_prediction"):
            kinds = f"{config['beta_schedule']} betas and {config['prediction_type']}"
            raise ep.InputError(f"{file} has {kinds}. Use an export of Stable Diffusion 1 or 2.")
        ends = config["beta_start"] ** (1 / power), config["beta_end"] ** (1 / power)
        self.signal = np.cumprod(1 - np.linspace(*ends, config["num_train_timesteps"]) ** power).tolist()
        self.config = config

    def steps(self, count: int) -> list[dict[str, float]]:
        """Each one's time, and the share of the latents' variance that is picture before and after it."""
        trained = len(self.signal)
        if not 1 <= count < trained:
            raise ep.InputError(f"steps must be from 1 to {trained - 1}, not {count}.")
        if self.config["timestep_spacing"] == "leading":
            times = [index * (trained // count) + self.config["steps_offset"] for index in reversed(range(count))]
        else:
            times = [round(trained - index * trained / count) - 1 for index in range(count)]
        shares = [*(self.signal[time] for time in times), 1.0]
        return [{"time": time, "before": shares[index], "after": shares[index + 1]} for index, time in enumerate(times)]

    def advance(self, latents: Any, predictions: Any, guidance: float, step: dict[str, float]) -> dict[str, Any]:
        unprompted, prompted = predictions.astype(np.float32)
        guided = unprompted + guidance * (prompted - unprompted)
        signal, rest = step["before"] ** 0.5, (1 - step["before"]) ** 0.5
        noise = guided if self.config["prediction_type"] == "epsilon" else signal * guided + rest * latents
        clean = (latents - rest * noise) / signal
        return {"latents": step["after"] ** 0.5 * clean + (1 - step["after"]) ** 0.5 * noise, "clean": clean}


def random_latents(seed: int, size: int) -> Any:
    return np.random.default_rng(seed).standard_normal((1, 4, size // 8, size // 8), np.float32)


def pixels(picture: Any) -> Any:
    """From (1, channels, rows, columns) in -1 to 1, to RGB bytes with the bottom row first, as GL has them."""
    return (picture[0, :3, ::-1].transpose(1, 2, 0).clip(-1, 1) * 127.5 + 127.5).round().astype(np.uint8)


def sketch(clean: Any) -> Any:
    """The latents in false colour, as the decoder costs too much to run on every pass."""
    return pixels(clean / 2).repeat(8, axis=0).repeat(8, axis=1)


def diffusion(ai: ep.Engine, folder: Path, provider: str = "cpu") -> ep.Instance:
    """From a `prompt` to an `image`, with a sketch of it as a PARTIAL result after each step."""
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise ep.InputError(f"{folder} is not a Stable Diffusion ONNX export: it has no {missing[0]}.")
    encoder, unet, decoder = (ai.onnx(folder / name, provider=provider) for name in FILES[:3])
    tokenize = ai.stage(Clip, folder.absolute() / "tokenizer", outputs=["input_ids"])
    scheduler = Ddim(folder / "scheduler/scheduler_config.json")
    scale = settings(folder / "vae_decoder/config.json", scaling_factor=0.18215)["scaling_factor"]
    # Some exports take the time as a scalar, and some as a list of one.
    time_shape = next((1,) * len(slot.shape or ()) for slot in unet.inputs if slot.name == "timestep")

    texts = [g.input("negative", str, default=""), g.input("prompt", str)]
    meaning = encoder(tokenize(texts=texts))["last_hidden_state"]
    guidance = g.input("guidance", float, default=7.5)

    def denoise(state: Any, step: Any) -> Any:
        twice = g.apply(np.repeat, state["latents"], 2, axis=0)  # One batch: without the prompt, and with it.
        outputs = unet(sample=twice, timestep=g.apply(np.full, time_shape, step["time"]), encoder_hidden_states=meaning)
        return g.apply(scheduler.advance, state["latents"], outputs["out_sample"], guidance, step)

    noise = g.apply(random_latents, g.input("seed", int, default=0), g.input("size", int, default=512))
    steps = g.apply(scheduler.steps, g.input("steps", int, default=20))
    start = {"latents": noise, "clean": noise}
    last = g.fold(denoise, steps, start, partial=lambda state: {"image": g.apply(sketch, state["clean"])})
    picture = decoder(latent_sample=last["latents"] / scale)["sample"]
    return ai.graph(image=g.apply(pixels, picture), where="worker")


def paint(ai: ep.Engine, graph: ep.Instance, texture: moderngl.Texture, **inputs: Any) -> ep.Job:
    """Start filling a square RGB texture. The callback runs on the game's thread, so it may use GL."""

    def upload(result: ep.Result) -> None:
        if result.error:
            sys.exit(str(result.error))
        if "image" in result.outputs:
            texture.write(result.outputs["image"].tobytes())

    return graph.submit(upload, size=texture.width, **inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description="Paint a texture with Stable Diffusion while the frame loop runs.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--negative", default="", help="what the picture should not show")
    parser.add_argument("--size", type=int, default=512, choices=range(64, 1025, 64), metavar="PIXELS")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--guidance", type=float, default=7.5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--provider", default="cpu", help="cpu, cuda, tensorrt or directml")
    parser.add_argument("--save", metavar="PNG", help="write the finished texture there, and quit")
    options = parser.parse_args()
    inputs = {name: getattr(options, name) for name in ("prompt", "negative", "steps", "guidance", "seed")}
    size = options.size, options.size

    with ep.Engine(fps=60) as ai:
        graph = diffusion(ai, options.folder, options.provider)
        pygame.display.set_mode(size, pygame.OPENGL | pygame.DOUBLEBUF)
        context, clock = moderngl.create_context(), pygame.time.Clock()
        texture = context.texture(size, 3, bytes(3 * options.size**2))
        canvas = context.framebuffer(texture)
        job = paint(ai, graph, texture, **inputs)
        while not any(event.type == pygame.QUIT for event in pygame.event.get()):
            ai.begin_frame()
            context.copy_framebuffer(context.screen, canvas)
            ai.end_frame()
            pygame.display.flip()
            clock.tick(60)
            if job.done and options.save:
                pygame.image.save(pygame.image.frombytes(texture.read(), size, "RGB", True), options.save)
                break
        print(f"{ai.stats.frames} frames were drawn, and {ai.stats.missed_frames} missed.")


if __name__ == "__main__":
    try:
        main()
    except ep.Error as error:
        sys.exit(str(error))
