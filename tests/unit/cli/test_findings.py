"""How the doctor judges machines other than this one."""

import pytest

from engine_plugin.cli.doctor import native, resources, sound


@pytest.mark.parametrize(
    ("finding", "status", "fix"),
    [
        (sound.judge_level("mic", -55, []), "warning", "raise its volume"),
        (sound.judge_level("mic", -1, []), "warning", "Lower its volume"),
        (resources.judge_memory(900, 4000, 1500), "problem", "smaller models"),
        (native.judge_llama("CPU : SSE3 = 1 | AVX2 = 0 |", [], []), "warning", "for this processor"),
        (native.judge_llama("CPU : AVX2 = 1 |", [], ["A card"]), "warning", "/whl/vulkan"),
        (native.judge_llama("CPU : AVX2 = 1 |", ["A card (cuda:0)"], ["A card"]), "ok", ""),
    ],
)
def test_what_this_machine_cannot_show_is_judged_too(finding, status, fix):
    assert finding.status == status
    assert fix in finding.fix
