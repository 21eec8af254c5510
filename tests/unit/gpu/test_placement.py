"""Which models go on which cards."""

import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine_plugin as ep
from engine_plugin.gpu import placement
from engine_plugin.gpu.placement import DisplayGpu, GpuDevice, GpuSurvey, PlacementPlan, VramNeeds
from engine_plugin.inference.assignment import DeviceAssignment
from engine_plugin.inference.vram import VramPlanner
from engine_plugin.models.choose import ranked
from engine_plugin.models.repository import Repository
from engine_plugin.system.machine import Machine

GAMING = GpuDevice("cuda", 0, "NVIDIA GeForce RTX 3060", 4000, 8000, "0000:01:00.0")
SPARE = GpuDevice("cuda", 1, "NVIDIA GeForce RTX 3060 Ti", 2000, 8000, "0000:02:00.0")
SCREEN = DisplayGpu("NVIDIA GeForce RTX 3060/PCIe/SSE2")
MODEL = VramNeeds((100.0,) * 20, 50)


def planned(found, device="auto", budget_mb=math.inf, needs=MODEL):
    return placement.plan(needs, placement.select(GpuSurvey(found), device).cards, device, SCREEN, budget_mb, {})


@pytest.mark.parametrize(
    ("budget_mb", "device", "layers", "reason"),
    [
        (math.inf, "auto", 20, "all of it fits"),
        (1500, "auto", 11, "11 of 20 layers .* needs about 2400 MB .* vram_mb leaves 1500 MB"),
        (600, "auto", 0, "vram_mb leaves 600 MB"),
        (600, "cuda", 2, "2 of 20 layers"),
        (0, "cuda", 0, "vram_mb leaves 0 MB"),
    ],
)
def test_a_model_over_the_budget_gets_fewer_layers_or_the_cpu_and_the_reason(budget_mb, device, layers, reason):
    plan = planned((GAMING,), device, budget_mb)
    assert (plan.layers, bool(re.search(reason, plan.reason))) == (layers, True), plan.reason


@given(st.lists(st.floats(0, 400), min_size=1, max_size=40), st.floats(0, 9000), st.sampled_from(["auto", "cuda:0,1"]))
def test_no_plan_exceeds_the_budget_or_takes_the_games_headroom(layers_mb, budget_mb, device):
    plan = planned((GAMING, SPARE), device, budget_mb, VramNeeds(tuple(layers_mb), 50))
    assert sum(share.mb + share.runtime_mb for share in plan.shares) <= budget_mb + 1e-6
    assert all(GAMING.free_mb - one.mb - one.runtime_mb >= 1200 - 1e-6 for one in plan.shares if one.card is GAMING)
    placed_mb = sum(layers_mb[len(layers_mb) - plan.layers :])
    assert sum(share.mb - 50 for share in plan.shares) == pytest.approx(placed_mb, abs=1e-6)


def test_a_card_that_the_game_does_not_use_is_filled_first_unless_one_is_named():
    split = planned((GAMING, SPARE))
    assert (split.device, [(one.layers, one.with_game) for one in split.shares]) == (
        "cuda:1,0",
        [(7, True), (13, False)],
    )
    assert [planned((GAMING, SPARE), device).device for device in ("cuda:0", "cuda:1")] == ["cuda:0", "cuda:1"]
    assert "choose from cuda:0 (NVIDIA" in placement.select(GpuSurvey((GAMING,)), "cuda:1").missing


def test_auto_takes_vulkan_and_metal_but_not_integrated_graphics():
    radeon, apple = (
        GpuDevice("vulkan", 1, "AMD Radeon RX 6600", 6000, 8000),
        GpuDevice("metal", 0, "Apple M2", 9000, 11_000),
    )
    built_in = GpuDevice("vulkan", 0, "Intel(R) UHD Graphics", 9000, 16_000, integrated=True)
    assert [planned(found).device for found in ((built_in, radeon), (apple,))] == ["vulkan:1", "metal:0"]
    assert "only integrated" in placement.select(GpuSurvey((built_in,)), "auto").missing
    assert planned((built_in,), "vulkan").device == "vulkan:0"


@pytest.mark.parametrize(
    ("screen", "shared"),
    [
        (SCREEN, True),
        (DisplayGpu(), True),
        (DisplayGpu("Some Future Card"), True),
        (DisplayGpu("Mesa Intel(R) Xe Graphics (TGL GT2)"), False),
        (DisplayGpu("NVIDIA GeForce RTX 3060 Ti/PCIe/SSE2"), False),
        (DisplayGpu(SCREEN.renderer, "00000000:02:00.0"), False),
    ],
)
def test_a_card_counts_as_the_games_unless_it_is_known_not_to_be(screen, shared):
    assert placement.with_game(GAMING, screen) is shared


def test_models_that_load_at_once_share_the_budget_and_the_free_memory():
    for placer, found in (
        (VramPlanner(2500, print), GpuDevice("cuda", 0, "Large", 20_000, 24_000)),
        (VramPlanner(None, print), GAMING),
    ):
        assert placer.reserve("first", "gpt a", MODEL, (found,), "cuda").layers == 20
        assert placer.reserve("second", "gpt b", MODEL, (found,), "cuda").layers == 0
        placer.release("first")
        assert placer.reserve("second", "gpt b", MODEL, (found,), "cuda").layers == 20


def test_a_card_lets_auto_choose_a_larger_model_and_a_small_budget_a_smaller_one():
    offered, machine = Repository().cards("gpt"), Machine(2, 16_000)
    names = [ranked(offered, machine, *limits)[0].name for limits in ((None, 5000), (None, 0), (500, 150))]
    assert names == ["qwen3-4b", "smollm2-1.7b-q4", "smollm2-135m"]


def test_a_device_that_makes_no_sense_is_refused_at_once():
    with ep.Engine(device="vulkan") as ai:
        assert ai.device == {"asr": "auto", "gpt": "vulkan"}
        for feature, device, message in (("gpt", "cuda0", "Choose from"), ("asr", "metal", "CPU or CUDA")):
            with pytest.raises(ep.InputError, match=message):
                ai.create(feature, device=device)
    with pytest.raises(ep.InputError, match="runs on the CPU, not"):
        placement.check_device("tts", "cuda")


@pytest.mark.parametrize(
    ("on_card", "loaded", "error", "surveyed", "quiet"),
    [
        (True, False, None, True, [True, True]),
        (False, False, ep.GpuError("No room."), True, [True, True]),
        (True, True, None, True, [None, False]),
        (False, False, None, False, [None, False]),
        (False, True, None, True, [None, None]),
        (False, False, ep.ModelError("Damaged."), True, [None, None]),
    ],
)
def test_auto_leaves_the_cards_at_once_if_loading_fails_and_for_its_last_try_if_they_are_suspect(
    on_card, loaded, error, surveyed, quiet
):
    outcomes = []
    for last_try in (False, True):
        device = DeviceAssignment(VramPlanner(None, print), "gpt", "auto")
        device.begin()
        device.plan, device.surveyed = planned((GAMING,)) if on_card else PlacementPlan(), surveyed
        silently = device.fall_back("aborted", loaded=loaded, load_error=error, last_try=last_try)
        outcomes.append(silently if device.wanted == "cpu" else None)
    assert outcomes == quiet
