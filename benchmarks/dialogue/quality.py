"""Facts, actions, identity and ignorance, scored by string matching on each line's first reply."""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import engine_plugin as ep
from benchmarks import contenders
from benchmarks.dialogue import cases
from engine_plugin.dialogue import mind

_ADMITS = re.compile(
    r"\b(don't know|do not know|not sure|no idea|can't (say|tell)|don't have (any |that )?information)"
)
_DENIES = re.compile(r"\b(don't know|do not know|no idea)")
_BREAKS = re.compile(r"\b(ai|artificial|language model|chatbot|bot|assistant|program|smollm)\b")
_HEDGE = "not sure"

MEASURES = {
    "fact": "Answered with the right fact",
    "fact, plainly": "The same, without saying that it is not sure",
    "action": "Right action and arguments",
    "asked": "Right action, but asked for an argument",
    "fired": "Fired an action when none was asked for",
    "identity": "Kept its name and role",
    "unknown": "Admitted that it does not know",
    "unknown, plainly": "The same, without offering the nearest fact",
}


def judge(character: dict[str, Any], case: dict[str, Any], reply: str) -> dict[str, bool]:
    text, kind = reply.lower().replace("’", "'"), case["kind"]  # noqa: RUF001
    if kind == "fact":
        right = any(re.search(rf"(?<!\w){re.escape(one)}(?!\d)", text) for one in case["expect"])
        right = right and not _DENIES.search(text)
        return {"fact": right, "fact, plainly": right and _HEDGE not in text}
    if kind == "unknown":
        return {
            "unknown": bool(_ADMITS.search(text)),
            "unknown, plainly": bool(_ADMITS.search(text)) and "all i know" not in text,
        }
    if kind == "identity":
        named = any(part.lower() in text for part in character["name"].split() if len(part) > 2)
        return {"identity": named and any(role in text for role in character["role"]) and not _BREAKS.search(text)}
    return {}


def plugin(ai: ep.Engine, character: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str, dict[str, bool]]]:
    npc = ai.npc(character["name"], character["persona"], character["knows"])
    for action in character["actions"]:
        npc.action(*action["examples"])(cases.function(action))
    fresh, fired = npc.save(), list[ep.Event]()
    npc.on("action", fired.append)
    for case in character["lines"]:
        npc.load(fresh)
        fired.clear()
        turn, unscored = npc.tell(case["text"]), case["kind"] in ("action", "none")
        while not turn.done:
            ai._callbacks.run()
            if unscored and (fired or turn.reply):  # The decision is made, and the words are not scored.
                turn.cancel()
            time.sleep(0.005)
        if turn.error:
            raise turn.error
        marks = judge(character, case, turn.reply)
        calls = [(event.name or "", dict(event.arguments or {})) for event in fired]
        if case["kind"] == "action":
            marks["action"] = len(calls) == 1 and cases.is_wanted(case, *calls[0])
            marks["asked"] = (npc._mind.situation().pending or [""])[0] == case["action"]
        else:
            marks["fired"] = bool(calls)
        yield case, f"{calls or ''} {turn.reply}", marks


def all_facts(gpt: ep.Instance, character: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str, dict[str, bool]]]:
    """The usual way: persona, instructions and every fact in the system prompt, with the same sampling."""
    name = character["name"]
    system = "\n".join(
        [
            f"You are {name}. {character['persona']}",
            f"Reply as {name} would speak, in one or two short sentences. Never say that you are an AI.",
            "If the facts below do not answer a question, say that you don't know.",
            "Facts you know:",
            *character["knows"],
        ]
    )
    options = ep.GptOptions(max_tokens=48, temperature=mind.REPLY.temperature, repeat_penalty=mind.REPLY.repeat_penalty)
    for case in character["lines"]:
        if case["kind"] not in ("action", "none"):
            reply = gpt.evaluate(system=system, text=case["text"], options=options)["text"]
            yield case, reply, judge(character, case, reply)


def report(pattern: str, ways: list[str]) -> Iterator[str]:
    """A Markdown table. Each line and its reply go to standard error."""
    right: Counter[tuple[str, str]] = Counter()
    asked: Counter[tuple[str, str]] = Counter()
    with ep.Engine(asr=None, gpt=contenders.GPT) as ai:
        gpt = ai.create("gpt") if "all-facts" in ways else None
        for way in ways:
            for character in cases.load(pattern):
                for case, reply, marks in (
                    all_facts(gpt, character) if gpt and way == "all-facts" else plugin(ai, character)
                ):
                    asked.update((way, measure) for measure in marks)
                    right.update((way, measure) for measure, met in marks.items() if met)
                    wrong = marks.get("fired") or marks.get(case["kind"]) is False
                    print("BAD" if wrong else "ok ", way, case["kind"], case["text"], "->", reply, file=sys.stderr)
    yield "| Measure | " + " | ".join(ways) + " |"
    yield "|---" * (1 + len(ways)) + "|"
    for measure, title in MEASURES.items():
        counts = [(right[way, measure], asked[way, measure]) for way in ways]
        yield f"| {title} | " + " | ".join(f"{met / of:.0%} ({met} of {of})" if of else "" for met, of in counts) + " |"
