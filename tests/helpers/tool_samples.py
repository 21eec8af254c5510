"""Tools, conversations and chat templates for the tests of tool calling."""

import json


def tool(name, description="", **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def call(name, call_id="a", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {"id": call_id, "type": "function", "function": function}


def exchange(line, result, *calls):
    """The user's line, the assistant's calls, and the same result for each."""
    results = [{"role": "tool", "tool_call_id": one["id"], "content": result} for one in calls]
    return [{"role": "user", "content": line}, {"role": "assistant", "content": None, "tool_calls": [*calls]}, *results]


def named(calls):
    return [(one["function"]["name"], json.loads(one["function"]["arguments"])) for one in calls]


ITEMS = ["sword", "shield", "rope"]
PRICE = tool("price", "Look up what an item costs.", item={"enum": ITEMS})
SELL = tool("sell", "Sell items.", item={"enum": ITEMS}, count={"type": "integer", "minimum": 1, "maximum": 5})
WAVE = {"type": "function", "function": {"name": "wave"}}
ASKED = exchange("What does the sword cost?", "The sword costs 47 gold.", call("price", item="sword"))
EXAMPLES = [*ASKED, {"role": "assistant", "content": "The sword costs 47 gold."}]
"""The smallest model calls a tool of its own accord only if it has seen that done."""
LINE = "What does the rope cost?"
ROPE, SWORD = ("price", {"item": "rope"}), ("price", {"item": "sword"})


def _template(listing, calls):
    return (
        "{% if tools %}<|im_start|>system\n{% for tool in tools %}" + listing + "{% endfor %}<|im_end|>{% endif %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% if m.tool_calls %}" + calls + "{% endif %}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )


def _each(before, key, after):
    call = '{"name": "{{ c.function.name }}", "' + key + '": {{ c.function.arguments | tojson }}}'
    return "{% for c in m.tool_calls %}" + before + call + after + "{% endfor %}"


_JSON = "{{ tool | tojson }}"
_ONLY_ONE = "{{ raise_exception('One call.') if m.tool_calls[1] }}"
_XML = "{% for c in m.tool_calls %}<tool_call><function={{ c.function.name }}></tool_call>{% endfor %}"
TEMPLATES = {
    "tagged": _template(_JSON, _each("<tool_call>\n", "arguments", "\n</tool_call>{{ '\\n' if not loop.last }}")),
    # <repo_name> is a control token in SmolLM2's vocabulary.
    "listed": _template(_JSON, "<repo_name>[" + _each("", "arguments", "{{ ', ' if not loop.last }}") + "]"),
    "bare": _template(_JSON, _ONLY_ONE + _each("", "parameters", "")),
    "instructions only": _template("{{ tool | string }} Call it in <tool_call> tags.", ""),
    "not json": _template(_JSON, _XML),
    "name outside": _template(_JSON, _each("to={{ c.function.name }} ", "arguments", "")),
    "none": _template("", ""),
}
"""One for each way in which real templates treat tools."""
