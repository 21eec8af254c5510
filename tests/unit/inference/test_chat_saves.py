import json

from support import STORED

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine


def test_a_chat_saved_by_the_first_release_opens_whole():
    state = json.loads((STORED / "chat-1.json").read_bytes())
    with ScriptedEngine() as ai:
        (chat := ep.Chat(ai.create("gpt"))).load(state)
        assert (chat.save(), chat.history[0]["content"]) == (state, "My name is Zoë.")
