"""Models on cards, with the real runtimes wherever no card is needed."""

import re
import shutil
import sys
import time

import pytest
import soundfile
from endpoints import FaultServer, says
from support import ASR, GPT, HELPERS, eventually, finish, gone, greedy, pump, record, words, worker

import engine_plugin as ep
from benchmarks import gpu as benchmark
from engine_plugin.backends.base import BackendSetup, Task
from engine_plugin.backends.llama import footprint, ggml, gpus, model
from engine_plugin.backends.llama.backend import LlamaBackend
from engine_plugin.backends.whisper.backend import WhisperBackend
from engine_plugin.frame import window
from engine_plugin.frame.gate import FrameGate
from engine_plugin.gpu.placement import DeviceShare, GpuDevice, PlacementPlan
from engine_plugin.inference.vram import VramPlanner
from engine_plugin.system.cores import CoreAffinity

GAMING = GpuDevice("cuda", 0, "NVIDIA GeForce RTX 3060", 4000, 8000, "0000:01:00.0")
SPARE = GpuDevice("cuda", 1, "NVIDIA GeForce RTX 3060 Ti", 2000, 8000, "0000:02:00.0")


def new_gate():
    cells = window.cells(bytearray(window.SIZE))
    cells[window.TARGET] = 1 / 60
    return FrameGate(cells, 1)


def complete(steps):
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return stop.value


@pytest.fixture
def llama_on_stand_in(monkeypatch):
    """llama.cpp's CPU device takes the card's place, and the plugin's code for cards runs for real."""
    monkeypatch.setattr(gpus, "handles", lambda: {"cuda:0": ggml.call("ggml_backend_dev_get", 0)})

    def load(path, layers, gate):
        plan = PlacementPlan(
            (DeviceShare(GAMING, layers, 0, True),) if layers else (), len(footprint.needs(path).layers_mb)
        )
        return LlamaBackend(BackendSetup(path, gate, 1, 1, CoreAffinity(), plan))

    return load


def test_the_estimate_from_the_header_matches_what_llama_cpp_allocates(llama_on_stand_in, weights, monkeypatch):
    sizes = {}

    class Log:
        def search(self, message):
            if found := re.search(r"(model|KV|compute) buffer size = +([\d.]+)", message):
                sizes[found[1]] = max(sizes.get(found[1], 0), float(found[2]))

    monkeypatch.setattr(model, "_BUFFER", Log())
    llama_on_stand_in(weights[GPT], 0, new_gate())
    needs = footprint.needs(weights[GPT])
    assert sum(needs.layers_mb) == pytest.approx(sizes["model"] + sizes["KV"], rel=0.01)
    assert sizes["compute"] <= needs.scratch_mb <= 3 * sizes["compute"]


def test_llama_cpps_log_gives_the_measured_memory_of_each_card(monkeypatch):
    monkeypatch.setattr(model, "buffers_mb", {})
    for buffer, kind, mb in (
        ("CUDA1", "model", 900),
        ("CUDA_Host", "compute", 7),
        ("CPU_Mapped", "model", 30),
        ("Vulkan0", "KV", 60),
        ("Vulkan0", "KV", 4),
        ("MTL0", "compute", 20),
        ("MTL0", "compute", 20),
    ):
        model._log(2, b"load: %10s %s buffer size = %8.2f MiB\n" % (buffer.encode(), kind.encode(), mb), None)
    assert model.buffers_mb == {("cuda:1", "weights"): 900, ("vulkan:0", "cache"): 64, ("metal:0", "scratch"): 20}
    placer = VramPlanner(None, print)
    assert placer.settle(1, "gpt a", PlacementPlan((DeviceShare(SPARE, 1, 1000, False),)), model.buffers_mb) == 1250
    assert [(one.what, one.measured) for one in placer.ledger.entries] == [("weights", True), ("runtime", False)]


def test_ggmls_devices_are_read_correctly():
    processor = next(
        device
        for device in map(ggml.function("ggml_backend_dev_get"), range(9))
        if not ggml.call("ggml_backend_dev_type", device)
    )
    described = gpus._describe("cpu:0", processor)
    assert described.description and not described.integrated and 0 < described.free_mb <= described.total_mb


@pytest.mark.parametrize(("layers", "cuts"), [(7, [-1, 1, 3, 5]), (4, [2, 4, 5]), (1, [5])])
def test_slices_on_the_card_end_with_layers_stay_put_and_change_no_word(
    llama_on_stand_in, tiny, monkeypatch, layers, cuts
):
    def reply(llama):
        return complete(llama.run(Task({"text": "Tell me about the old mill by the river."}, greedy(6))))["text"]

    gate, admitted = new_gate(), []
    llama = llama_on_stand_in(tiny, layers, gate)
    slicer = llama._context._slicer
    monkeypatch.setattr("engine_plugin.frame.gpu_window.layers_per_slice", lambda *_: 2)
    monkeypatch.setattr(gate, "wait_for_card", lambda *_: admitted.append((slicer._size, slicer._ended)))
    assert reply(llama) == reply(llama_on_stand_in(tiny, 0, new_gate()))
    assert [ended for size, ended in admitted if size == 1][-5 * len(cuts) :] == cuts * 5


def test_whisper_uses_the_card_only_for_what_fits_between_frames(speak, weights, monkeypatch):
    monkeypatch.setattr("engine_plugin.backends.whisper.router._TRIALS", 1)
    gate, stand_in = new_gate(), GpuDevice("cpu", 0, "Stand-in", 0, 0)
    setup = BackendSetup(
        weights[ASR], gate, 2, 2, CoreAffinity(), PlacementPlan((DeviceShare(stand_in, 1, 0, True),), 1)
    )
    gate.cells[window.TARGET] = 0.001
    with pytest.raises(ep.GpuError, match=r"encoder takes \d+ ms .* would cost a frame"):
        WhisperBackend(setup)
    gate.cells[window.TARGET] = 100.0
    whisper, audio = (
        WhisperBackend(setup),
        ep.Audio(*soundfile.read(speak("How much is the old sword?"), dtype="float32")),
    )
    for gap_s, on_card in ((99.0, True), (0.001, False)):
        now = time.perf_counter()
        gate._gaps.clear()
        gate.cells[window.BEGIN] = gate.cells[window.CARD_FRAME] = now - 100 + gap_s
        gate.cells[window.CARD_OPENS], gate.cells[window.SPENT] = now, 0.0
        heard = complete(whisper.run(Task({"audio": audio}, ep.AsrOptions())))["text"]
        assert (words(heard), gate.cells[window.SPENT] > 0) == ("how much is the old sword", on_card)


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Workers find a card. Write a fault into the file that this returns."""
    shutil.copy(HELPERS / "stand_in.py", tmp_path / "sitecustomize.py")
    monkeypatch.setattr("sys.path", [*sys.path, str(tmp_path)])
    monkeypatch.setenv("STAND_IN", str(fault := tmp_path / "fault"))
    fault.touch()
    return fault


def test_with_no_card_auto_gives_the_reason_and_cuda_fails_with_it_until_it_is_moved(tiny, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with ep.Engine(gpt=tiny) as ai:
        assert ai.gpu.devices("asr", wait=False) is None
        auto, insisting = ai.create("gpt"), ai.create("gpt", device="cuda")
        with pytest.raises(ep.GpuError, match=r"cannot run on 'cuda': llama.* (CPU only|no card)") as refusal:
            insisting.evaluate(text="Hi")
        insisting.move("cpu")
        assert insisting.evaluate(text="Hi", options=greedy(2))["tokens"] == 2
        ai.wait_ready()
        assert auto.placement.device == "cpu" and auto.placement.reason in str(refusal.value)
        cpu, cuda = ai.gpu.devices("asr")
        assert (cpu.usable, cuda.name, cuda.usable, "no NVIDIA card" in cuda.reason) == (True, "cuda", False, True)


@pytest.mark.parametrize(
    ("fault", "vram_mb", "reason"),
    [
        ("null", None, "could not load"),
        ("abort", None, "Aborted"),
        ("driver", None, "kept dying"),
        ("", 100, "vram_mb"),
    ],
)
def test_a_load_that_fails_on_the_card_falls_back_with_its_reason_and_loses_no_job(
    stand_in, tiny, fault, vram_mb, reason
):
    stand_in.write_text(fault)
    with ep.Engine(gpt=tiny, vram_mb=vram_mb) as ai:
        gpt = ai.create("gpt")
        assert gpt.evaluate(text="Hi", options=greedy(2))["tokens"] == 2
        assert (gpt.placement.device, reason in gpt.placement.reason, ai.stats.vram) == ("cpu", True, ())


def test_a_named_card_with_no_room_is_an_error(stand_in, tiny):
    with ep.Engine(gpt=tiny, vram_mb=100) as ai, pytest.raises(ep.GpuError, match=r"does not fit.*leaves 100 MB"):
        ai.create("gpt", device="cuda").evaluate(text="Hi")


def test_a_character_talks_on_while_its_model_leaves_the_card_and_comes_back(stand_in, tiny):
    with ep.Engine(asr=None, gpt=tiny, device="cuda") as ai:
        errors, released = record(ai, "error"), []
        ai.gpu.on("release", released.append)
        brom, lines, held = ai.npc("Brom", "A smith."), ["One.", "Two.", "Three."], []
        for line, change in zip(lines, (lambda: None, ai.gpu.unload, ai.gpu.reload), strict=True):
            change()
            assert finish(ai, brom.tell(line)).reply
            (placed,) = (one for one in ai.gpu.placements if one.feature == "gpt")
            held.append((placed.device, placed.layers, ai.stats.vram_mb > 0, worker(ai._npc_manager._services.gpt)))
        assert [state[:3] for state in held] == [("cuda:0", 7, True), ("cpu", 0, False), ("cuda:0", 7, True)]
        assert [said for said, _ in brom.save()["exchanges"]] == lines
        assert (errors, gone(held[0][3]), released[0].owner) == ([], True, "gpt tiny.gguf")
        job = ai._npc_manager._services.gpt.submit(lambda _: None, text="Go on.", options=greedy(2000))
        pump(ai, lambda: job.state)
        ai.device = {"gpt": "cpu"}
        assert eventually(lambda: job._request.last).state is ep.State.CANCELLED
        assert eventually(lambda: ai._npc_manager._services.gpt.placement).reason == "device='cpu' was asked for"


def test_a_hybrid_instance_leaves_the_card_while_the_game_wants_its_memory(stand_in, tiny):
    with FaultServer() as server, ep.Engine(gpt=tiny) as ai:
        moves, errors, results = record(ai, "placement"), record(ai, "error"), []
        places = ["cuda", ep.Endpoint(server.url, "big", accepts=["assistant"], timeout_s=60)]
        gpt = ai.create("gpt", device=ep.Hybrid(places, return_after_s=0.1))
        server.will(*[says(" The end.")] * 999)
        job = gpt.submit(results.append, text="Go on.", options=greedy(2000, tokens_per_s=20))
        pump(ai, lambda: results)
        ai.gpu.unload()
        pump(ai, lambda: job.done and not ai.stats.vram)
        begun = server.requests[0].json["messages"][-1]["content"]
        assert (
            "".join(one.outputs["text"] for one in results[:-1]) == results[-1].outputs["text"] == f"{begun} The end."
        )
        ai.gpu.reload()
        pump(ai, lambda: len(moves) == 2, lambda: gpt.evaluate(text="Hi", options=greedy(2)))
        assert ([move.name for move in moves], errors, gpt.placement.device) == (["cloud", "cuda"], [], "cuda:0")
        assert "video memory" in moves[0].text


def test_the_benchmark_finds_both_paths_equal_and_counts_tokens(faked, gl, tiny, stand_in, capsys):
    assert benchmark.sharing(gl, [1])
    benchmark.frames(tiny, "cuda", 60, 0.1, gl, rounds=1, tokens=8)
    rates = dict(re.findall(r"^(\w+)(?: +[\d.]+){3} +([\d.]+) +\S+$", capsys.readouterr().out, re.MULTILINE))
    assert {name: float(rate) > 0 for name, rate in rates.items()} == {
        "none": False,
        "thread": True,
        "plugin": True,
    }
