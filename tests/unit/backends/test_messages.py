from tool_samples import call, exchange

from engine_plugin.backends.cloud.messages import conversation
from engine_plugin.core import features, slots


def test_trimming_for_an_endpoint_drops_a_call_with_its_result():
    talk = [one for n in range(30) for one in exchange(f"Line {n}.", "Done.", call("sell", count=n))]
    for room in range(32, 200, 7):
        messages, dropped = conversation(slots.bind(features.GPT.inputs, {"history": talk}), room, continues=False)
        assert (messages, dropped % 3, 0 < dropped < len(talk)) == (talk[dropped:], 0, True)
    talk += exchange("More?", f"First. {'word ' * 999} Last.", call("wave"))
    messages, _ = conversation(slots.bind(features.GPT.inputs, {"history": talk}), 50, continues=False)
    result = messages[-1]["content"]
    assert (messages[-3:-1], result[:6], result[-5:], len(result) < 200) == (talk[-3:-1], "First.", "Last.", True)
