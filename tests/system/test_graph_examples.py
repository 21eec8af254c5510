"""The three graphs in examples/."""

import threading

import numpy as np
import onnxruntime
import pygame
import pytest
import tiny_diffusion
from support import ROOT, greedy, pump, python, words

import engine_plugin as ep
from examples import dialogue_graph, diffusion_graph, whisper_graph
from sample_game.display import Display

EXAMPLES = ROOT / "examples"
SPEECH = "The old bridge is closed, so take the north road through the forest and ask for me at the mill."
PROMPT, PIECES = "A  RED cat's 42!", ["a</w>", "red</w>", "cat</w>", "'", "s</w>", "4</w>", "2</w>", "!</w>"]
SIZE = 64


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return [tiny_diffusion.export(tmp_path_factory.mktemp("модель"), second=second) for second in (False, True)]


@pytest.fixture(scope="module")
def gatehouse(shared):
    gate = dialogue_graph.Gate()
    gate.moves, move = [], gate.move
    gate.move = lambda position: gate.moves.append(threading.get_ident()) or move(position)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dialogue_graph, "BRIEF", greedy(8))
        return gate, dialogue_graph.gatehouse(shared, gate)


def run(ai, graph, **inputs):
    results = []
    job = graph.submit(results.append, **inputs)
    pump(ai, lambda: job.done)
    assert job.state is ep.State.DONE, results[-1].error
    return [result.outputs for result in results]


def plain_diffusion(folder, second, guidance=7.5):
    """Four steps of Euler's method on the noise level, which is DDIM in other variables. Top row first."""
    encoder, unet, decoder = (onnxruntime.InferenceSession(folder / name) for name in diffusion_graph.FILES[:3])

    def encode(pieces):
        padded = ["<|startoftext|>", *pieces, "<|endoftext|>", *["!" if second else "<|endoftext|>"] * 77][:77]
        return encoder.run(None, {"input_ids": np.int32([[*map(tiny_diffusion.VOCABULARY.index, padded)]])})[0]

    times = [999, 749, 499, 249] if second else [751, 501, 251, 1]
    kept = np.cumprod(1 - np.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2)[times]
    sigmas = [*np.sqrt(1 / kept - 1), 0]
    x = np.random.default_rng(0).standard_normal((1, 4, SIZE // 8, SIZE // 8), np.float32) * np.hypot(sigmas[0], 1)
    for time, sigma, next_sigma in zip(times, sigmas, sigmas[1:], strict=False):
        length = np.hypot(sigma, 1)
        feed = {"sample": np.float32(x / length), "timestep": np.array(time, "f") if second else np.int64([time])}
        without, with_it = (unet.run(None, feed | {"encoder_hidden_states": encode(one)})[0] for one in ([], PIECES))
        guided = guidance * with_it + (1 - guidance) * without
        x += (next_sigma - sigma) * (guided / length + x * sigma / length**2 if second else guided)
    picture = decoder.run(None, {"latent_sample": np.float32(x / (0.25 if second else 0.18215))})[0]
    return np.moveaxis(picture[0] / 2 + 0.5, 0, -1).clip(0, 1) * 255


def test_whisper_as_a_graph_hears_what_greedy_decoding_by_the_asr_stage_hears(ai, speak):
    with whisper_graph.whisper(ai) as graph, ai.create("asr") as asr:
        *partials, last = run(ai, graph, path=str(speak(SPEECH)))
        with pytest.raises(ep.InputError, match="cannot be read as sound"):
            graph.evaluate(path=__file__)
        staged = asr.evaluate(audio=speak(SPEECH), options=ep.AsrOptions(beam_size=1, full_window=True))
    assert words(last["text"]) == words(staged["text"]) == words(SPEECH)
    assert len({partial["text"] for partial in partials}) >= len(SPEECH.split())
    assert all(last["text"].startswith(partial["text"]) for partial in partials)


@pytest.mark.parametrize("second", [False, True])
def test_diffusion_fills_a_texture_with_what_a_plain_loop_makes(ai, exports, second):
    context, seen = Display(headless=True).context, set()
    texture = context.texture((SIZE, SIZE), 3)
    write = texture.write
    texture.write = lambda data: seen.add(data) or write(data)
    with diffusion_graph.diffusion(ai, exports[second]) as graph:
        job = diffusion_graph.paint(ai, graph, texture, prompt=PROMPT, steps=4, guidance=3.0)
        pump(ai, lambda: job.done)
    picture = np.frombuffer(texture.read(), np.uint8).reshape(SIZE, SIZE, 3)[::-1]
    context.release()
    expected = plain_diffusion(exports[second], second, guidance=3.0)
    assert expected.std() > 10 and np.isin(expected, (0, 255)).mean() < 0.1
    assert np.abs(picture - expected).max() < 0.6
    assert len(seen) == 4 + 1


def test_the_diffusion_script_paints_in_a_window_and_saves(exports, display, tmp_path):
    arguments = "--size", SIZE, "--steps", 4, "--save", tmp_path / "out.png"
    done = python(EXAMPLES / "diffusion_graph.py", exports[0], PROMPT, *arguments)
    assert done.returncode == 0, done.stderr
    picture = pygame.surfarray.array3d(pygame.image.load(tmp_path / "out.png")).swapaxes(0, 1)
    assert np.abs(picture - plain_diffusion(exports[0], False)).max() < 0.6


def test_a_long_prompt_is_cut_and_a_wrong_folder_is_named(ai, exports, tmp_path):
    tokens = diffusion_graph.Clip(exports[0] / "tokenizer")(["cat " * 100])[0]
    assert [tiny_diffusion.VOCABULARY[token] for token in tokens[-2:]] == ["cat</w>", "<|endoftext|>"]
    assert len(tokens) == 77
    with pytest.raises(ep.InputError, match=r"it has no text_encoder/model\.onnx"):
        diffusion_graph.diffusion(ai, tmp_path)


def test_a_spoken_command_moves_the_gate_on_the_games_thread_and_each_onlooker_reacts(gatehouse, ai, speak):
    (gate, graph), (baker, _, knight) = gatehouse, dialogue_graph.CROWD
    outputs = run(ai, graph, audio=speak("Please open the gate."), crowd=[baker, baker, knight])[-1]
    assert (gate.position, gate.moves, outputs["reply"]) == ("open", [threading.get_ident()], "The gate is now open.")
    first, second, third = outputs["reactions"]
    assert first == second != third


@pytest.mark.parametrize("line", ["What do you think of the weather today?", "Do not close the gate."])
def test_any_other_line_is_conversation(ai, gatehouse, speak, line):
    gate, graph = gatehouse
    gate.moves.clear()
    outputs = run(ai, graph, audio=speak(line), crowd=[])[-1]
    assert words(outputs["heard"]) == words(line) and outputs["reply"] and not gate.moves


def test_silence_gets_no_reply_and_no_reactions(ai, gatehouse):
    outputs = run(ai, gatehouse[1], audio=ep.Audio(np.zeros(16_000), 16_000))[-1]
    assert outputs == {"heard": "", "reply": "", "reactions": []}
