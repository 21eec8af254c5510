"""Models on a real GPU back end: a card, or lavapipe through `python run.py gpu --lavapipe`."""

import json
import shutil
import subprocess
import sys

import pytest
from support import ASR, GPT, HELPERS, finish, greedy, pump, record, words

import engine_plugin as ep
from engine_plugin.backends.llama import footprint

pytestmark = pytest.mark.gpu

QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def device(request):
    with ep.Engine() as ai:
        found = ai.gpu.devices("gpt")[1]
    if not found.usable:
        (pytest.fail if request.config.getoption("--need-card") else pytest.skip)(found.reason)
    return found


def test_with_no_flag_every_layer_goes_on_the_card_and_the_model_still_makes_sense(device):
    with ep.Engine(gpt=GPT) as ai:
        gpt = ai.create("gpt")
        assert "Paris" in gpt.evaluate(text=QUESTION, options=greedy(12))["text"]
        assert (gpt.placement.device != "cpu", gpt.placement.layers) == (True, gpt.placement.total_layers)
        assert {entry.what for entry in ai.stats.vram if entry.measured} == {"weights", "cache", "scratch"}


def test_vram_mb_splits_the_layers_and_what_is_measured_keeps_to_it(device, weights):
    needs = footprint.needs(weights[GPT])
    limit = (350 if device.name.startswith("cuda") else 100) + needs.scratch_mb + 0.6 * sum(needs.layers_mb)
    with ep.Engine(gpt=GPT, vram_mb=limit) as ai:
        gpt = ai.create("gpt")
        assert "Paris" in gpt.evaluate(text=QUESTION, options=greedy(12))["text"]
        assert 0 < gpt.placement.layers < gpt.placement.total_layers
        assert 0.8 * limit < ai.stats.vram_mb <= limit
        for change, on_card in ((ai.gpu.unload, False), (ai.gpu.reload, True)):
            change()
            assert gpt.evaluate(text="Hello", options=greedy(2))["tokens"] == 2
            assert (gpt.placement.device != "cpu", ai.stats.vram_mb > 0) == (on_card, on_card)


def test_beside_frames_each_token_is_cut_into_slices_and_no_word_changes(device, gl, tiny, tmp_path):
    with ep.Engine(budget_ms=0.5) as ai:
        gpt, results = ai.create("gpt", tiny, device=device.name), []
        whole = gpt.evaluate(text="Hello", options=greedy(12))["text"]
        with ai.profile(tmp_path / "run.trace.json"):
            pump(ai, lambda: ai.stats.frames > 5, gl.clear)
            job = gpt.submit(results.append, text="Hello", options=greedy(12))
            pump(ai, lambda: job.done, gl.clear)
        assert results[-1].outputs["text"] == whole
        assert ai._pacer.method == ("end_frame" if sys.platform == "darwin" else "fence")
    events = json.loads((tmp_path / "run.trace.json").read_text("utf-8"))["traceEvents"]
    assert sum(event["name"] == "token" for event in events) >= 3 * 11


def test_after_a_lost_device_a_character_talks_on_from_the_cpu(device, tiny, tmp_path, monkeypatch):
    if sys.platform != "linux" or not device.name.startswith("vulkan") or not shutil.which("gcc"):
        pytest.skip("Losing a device on purpose needs Linux, Vulkan and gcc.")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", tmp_path / "lose.so", HELPERS / "lose_device.c"], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "lose.so"))
    monkeypatch.setenv("LOSE_DEVICE", str(tmp_path / "lost"))
    with ep.Engine(asr=None, gpt=tiny) as ai:
        errors, brom = record(ai, "error"), ai.npc("Brom", "A smith.")

        def placed():
            return next(one for one in ai.gpu.placements if one.feature == "gpt")

        assert finish(ai, brom.tell("One.")).reply and placed().device == device.name
        (tmp_path / "lost").touch()
        assert isinstance(finish(ai, brom.tell("Two.")).error, ep.WorkerError)
        assert finish(ai, brom.tell("Three.")).reply
        assert (placed().device, device.name in placed().reason, ai.stats.vram) == ("cpu", True, ())
        assert (brom.history[0]["content"], len(errors)) == ("One.", 1)


def test_whisper_runs_on_an_nvidia_card(card, speak):
    with ep.Engine(asr=ASR) as ai:
        asr = ai.create("asr", device="cuda")
        assert words(asr.evaluate(audio=speak("Thank you."))["text"]) == "thank you"
        assert asr.placement.device.startswith("cuda")
