"""Puts tool calls together from the pieces that an endpoint streams. Pure."""

import json
from dataclasses import dataclass
from typing import Any

from engine_plugin.backends.cloud.faults import RequestFailure
from engine_plugin.core import tools
from engine_plugin.core.tools import ToolCall


@dataclass
class _PartialCall:
    index: object
    id: str = ""
    name: str = ""
    arguments: str = ""

    @property
    def closed(self) -> bool:
        return bool(self.arguments.strip()) and tools.read_arguments(self.arguments) is not None


class CallDeltas:
    """In the protocol, each piece has its call's index, and only the first has the id and name.

    Servers also leave out the index or the id, give every call index 0, or repeat the id and name in each piece.
    """

    def __init__(self) -> None:
        self._drafts: list[_PartialCall] = []

    def add(self, delta: dict[str, Any]) -> None:
        function = delta.get("function") or {}
        given = function.get("arguments")
        arguments = given if isinstance(given, str) else "" if given is None else json.dumps(given)
        piece = _PartialCall(delta.get("index"), str(delta.get("id") or ""), function.get("name") or "", arguments)
        draft = self._continued_by(piece)
        if not draft:
            self._drafts.append(piece)
        elif not (draft.closed and piece.arguments == draft.arguments):  # Or it is the whole call once more.
            draft.id = draft.id or piece.id
            draft.name += "" if piece.name == draft.name else piece.name
            draft.arguments += piece.arguments

    def whole(self, *, cut_short: bool) -> list[ToolCall]:
        """The calls, each with an id of its own. If the reply was `cut_short`, an unfinished last one is left out."""
        drafts = self._drafts[:-1] if cut_short and self._drafts and not self._drafts[-1].closed else self._drafts
        calls: dict[str, ToolCall] = {}
        for draft in drafts:
            arguments = tools.read_arguments(_joined(draft.arguments))
            if not draft.name or arguments is None:
                what = "a tool call whose arguments are not a JSON object" if draft.name else "a tool call with no name"
                raise RequestFailure(
                    f"sent {what}", "Try a model that is trained to call tools.", quote=draft.arguments
                )
            call = tools.new_call(_joined(draft.name), arguments, "" if draft.id in calls else draft.id)
            calls[call["id"]] = call
        return list(calls.values())

    def _continued_by(self, piece: _PartialCall) -> _PartialCall | None:
        """None if `piece` begins a call."""
        candidates = [draft for draft in self._drafts if piece.index in (None, draft.index)]
        same_id = [draft for draft in candidates if piece.id and draft.id == piece.id]
        if not candidates:
            return None
        draft = (same_id or candidates)[-1]
        if not piece.name or not draft.name:
            return draft
        if piece.id and draft.id and not same_id:
            return None
        if piece.name != draft.name:
            return None if draft.arguments or piece.index is None else draft
        repeated = bool(same_id) and piece.arguments == draft.arguments
        return None if draft.closed and piece.arguments.strip() and not repeated else draft


def _joined(text: str) -> str:
    """JSON spells an emoji as two halves, which may have come in different pieces."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")
