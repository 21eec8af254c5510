"""From a conversation to tokens, with the model's own chat template."""

import functools
import json
import re
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from engine_plugin.backends.llama import tool_format
from engine_plugin.core.errors import InputError
from engine_plugin.core.slots import Message
from engine_plugin.core.tools import Tool, follows_results, has_calls, map_texts, tool_prompt

_BREAK = "\ufdd0"  # A Unicode noncharacter: reserved for a program's own use, so no real text holds it.
_ESCAPED_BREAK = r"\ufdd0"  # As it comes out of a template that prints a dictionary.


class ChatTemplate:
    """Renders and tokenizes. Whatever a message, a tool, a call or a result says stays text.

    A message is only ever a value in the template. Where it spells a control token, the spelling is
    tokenized in two halves, so the model reads the same characters and not the token.
    """

    def __init__(
        self, source: str, tokenize: Callable[[str], list[int]], specials: Sequence[str], bos: str, eos: str
    ) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
        environment.globals.update(raise_exception=_refuse, strftime_now=time.strftime, bos_token=bos, eos_token=eos)
        # Some templates mark the reply with a tag that only training tools know.
        self._template = environment.from_string(re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", source))
        self.tokenize = tokenize
        spellings = [re.escape(text) for text in (*specials, _ESCAPED_BREAK) if len(text.strip()) > 1]
        self._special = re.compile(f"(?=(?:{'|'.join(spellings)}))(.)", re.DOTALL)
        self._render([{"role": "user", "content": "Hello"}])
        try:
            # Mistral-Nemo's moves it to the last line, which undoes the cache, and drops it after a tool's result.
            roles = {"system": _BREAK, "user": "First line", "assistant": "Hi"}
            probe = [
                *({"role": role, "content": text} for role, text in roles.items()),
                {"role": "user", "content": "Bye"},
            ]
            self._has_system_role = _BREAK in self._render(probe).partition("First line")[0]
        except jinja2.TemplateError:
            self._has_system_role = False

    @functools.cached_property
    def tool_format(self) -> tool_format.ToolFormat:
        return tool_format.detect(lambda messages, tools: self._render(messages, tools, reply=False))

    def tokens(self, system: str, history: Sequence[Message], text: str, tools: Sequence[Tool] = ()) -> list[int]:
        """The prompt for a reply to `text`, or to the tool results that end `history` if `text` is empty."""
        line = [] if follows_results(history, text) else [{"role": "user", "content": text}]
        # All is defused before calls are written as text, since the marks around those may be control tokens.
        messages = [self._defuse_message(message) for message in tool_format.for_template([*history, *line])]
        system = self._defuse(system)
        tools = [map_texts(self._defuse, tool_format.in_full(tool), "A tool") for tool in tools]
        if has_calls(messages):
            messages = self.tool_format.messages(messages)
        if tools and not self.tool_format.lists_tools:
            system, tools = "\n\n".join(filter(None, [system, tool_prompt(tools)])), ()
        if system and self._has_system_role:
            messages.insert(0, {"role": "system", "content": system})
        elif system:
            messages[0] = {**messages[0], "content": f"{system}\n\n{messages[0]['content']}"}
        try:
            return self._tokenize_parts(self._render(messages, tools).replace(_ESCAPED_BREAK, _BREAK))
        except (jinja2.TemplateError, TypeError) as error:
            raise InputError(f"The model's chat template refused the conversation: {error}") from None

    def plain(self, text: str) -> list[int]:
        return self._tokenize_parts(self._defuse(text)) if text else []

    def _tokenize_parts(self, text: str) -> list[int]:
        return [token for part in text.split(_BREAK) for token in self.tokenize(part)]

    def _defuse(self, text: str) -> str:
        return self._special.sub(rf"\1{_BREAK}", text.replace(_BREAK, ""))

    def _defuse_message(self, message: Message) -> Message:
        return {
            key: value if key == "role" else map_texts(self._defuse, value, "A tool call")
            for key, value in message.items()
        }

    def _render(self, messages: list[Message], tools: Sequence[Tool] = (), *, reply: bool = True) -> str:
        offered = {"tools": tools} if tools else {}
        text = self._template.render(messages=messages, add_generation_prompt=reply, enable_thinking=False, **offered)
        if reply and text.rstrip().endswith(
            "<|start|>assistant"
        ):  # gpt-oss would go on to choose a channel, and think.
            return text.rstrip() + "<|channel|>final<|message|>"
        # Some templates open a think block regardless. Left open, the thoughts would pass for the reply.
        return text + "\n</think>\n\n" if text.rstrip().endswith("<think>") else text


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def common_prefix(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
