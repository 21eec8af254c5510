"""Ways to put a talking character in a game. All use the same weights, character and sampling."""

import atexit
import json
import os
import socket
import subprocess
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from time import perf_counter
from typing import Any, get_args

import numpy as np

import engine_plugin as ep
from benchmarks.lines.coffee import BARISTA, Drink, Milk
from engine_plugin.models.repository import Repository
from engine_plugin.turn import prompt

ASR, VOICE = "whisper-base", "en_US-john-medium"
GPT = os.environ.get("BENCHMARK_GPT", "smollm2-360m")  # A variable, as each contender has a process of its own.
CHARACTER = "Orrin", "A ferryman who likes to talk.", ["The crossing costs 3 coins.", "The river is high."]
CORES = os.cpu_count() or 1

_IDLE_S = 4.0


def weights(name: str) -> str:
    repository = Repository()
    return str(repository.weights(repository.find(name)))


class Contender:
    """With nothing overridden: the game with no inference, which then runs for as long as a reply might."""

    ai: ep.Engine | None = None

    def __init__(self) -> None:
        self.pieces: list[tuple[float, str]] = []
        """The reply's text, and when the game's thread got each piece."""
        self.tokens: list[list[float]] = []
        """When the game's thread got each token of each try at a reply, if `pieces` are not the tokens."""
        self.sounds: list[tuple[float, float]] = []
        """When each piece of speech began, and its seconds."""
        self.acted = False
        self._released = 0.0

    def new_conversation(self) -> None:
        """Forget the history, and have the persona in the KV cache."""

    def wake(self) -> None:
        """Open the microphone."""

    def sleep(self) -> None:
        """Use no processor time while the others are measured."""

    def press(self) -> None: ...

    def release(self) -> None:
        self._released = perf_counter()

    def finished(self) -> bool:
        return perf_counter() > self._released + _IDLE_S


class Plugin(Contender):
    ai: ep.Engine

    def __init__(self, mode: str, voice: str | None) -> None:
        super().__init__()
        self._voice = voice
        self.ai = ep.Engine(mode=mode, asr=ASR, gpt=GPT)

    def new_conversation(self) -> None:
        for old in self.ai.npcs.values():
            old.close()
        self._npc = self._character()
        self._npc.prepare()
        self._npc.on("speech", self._on_speech)
        self._npc.on("text", lambda event: self.pieces.append((perf_counter(), event.text)))
        self._time_tokens(self._npc._context.decider)
        self.ai.wait_ready()

    def _character(self) -> ep.NPC:
        return self.ai.npc(*CHARACTER, voice=self._voice)

    def _time_tokens(self, model: Any) -> None:
        """The game gets whole sentences, so tokens are counted on their way to the checks."""
        write = model.write

        def timed_write(*arguments: Any) -> Any:
            work, times = write(*arguments), list[float]()
            self.tokens.append(times)
            next_result = work.next

            async def timed_next() -> Any:
                if (result := await next_result()).state is ep.State.PENDING:
                    times.append(perf_counter())
                return result

            work.next = timed_next
            return work

        model.write = timed_write

    def _on_speech(self, event: ep.Event) -> None:
        clip = self._npc._context.channel.clip
        assert clip and clip.start
        self.sounds.append((clip.start, clip.audio.seconds))

    def wake(self) -> None:
        self.ai.microphone.open()

    def sleep(self) -> None:
        self.ai.microphone.close()
        while self.ai.stats.jobs:
            time.sleep(0.02)

    def press(self) -> None:
        self._npc.listen()

    def release(self) -> None:
        self._turn = self._npc.stop_listening()

    def finished(self) -> bool:
        if self._turn.error:
            raise self._turn.error
        return self._turn.done


class OpenMicrophone(Plugin):
    """With no key. Its times still count from where the key would have come up."""

    def wake(self) -> None:
        super().wake()
        self._turn = self._npc.listen(hands_free=True)

    def sleep(self) -> None:
        self._npc.stop_listening()
        super().sleep()

    def press(self) -> None: ...

    def release(self) -> None:
        self._turn = self._npc.listen(hands_free=True)


class Barista(Plugin):
    def _character(self) -> ep.NPC:
        npc = self.ai.npc(BARISTA.name, BARISTA.persona, BARISTA.knows, self._voice)

        @npc.action(*BARISTA.actions[0].examples)
        def order(drink: Drink, milk: Milk | None = None, decaf: bool = False, count: int = 1) -> str:
            """Add a drink to the customer's order."""
            self.acted = True
            return f"Added to the order: {count} {drink}."

        return npc


class Recipe(Contender):
    """A background thread: greedy int8 faster-whisper, then llama-cpp-python's streaming chat."""

    def __init__(self, threads: int) -> None:
        from faster_whisper import WhisperModel

        super().__init__()
        self._whisper = WhisperModel(weights(ASR), device="cpu", compute_type="int8", cpu_threads=threads)
        self._start_model(threads)
        self._chunks: list[Any] = []
        self._arrived: list[str] = []
        transcribe(self._whisper, np.zeros(16_000, np.float32))

    def new_conversation(self) -> None:
        name, persona, facts = CHARACTER
        system = [f"You are {name}. {persona}", "Reply in one or two short sentences.", "Facts you know:", *facts]
        self._messages = [
            {"role": "system", "content": "\n".join(system)},
            {"role": "user", "content": "Hello! What's your name?"},
            {"role": "assistant", "content": f"My name is {name}. What brings you here?"},
        ]
        list(self._chat([*self._messages, {"role": "user", "content": "Hi"}], 1))

    def wake(self) -> None:
        import miniaudio

        def collect() -> Any:
            while True:
                chunk = yield
                self._chunks.append(chunk)

        self._device = miniaudio.CaptureDevice(miniaudio.SampleFormat.FLOAT32, 1, 16_000, 20, callback_periods=16)
        next(collector := collect())
        self._device.start(collector)

    def sleep(self) -> None:
        self._device.close()

    def press(self) -> None:
        self._chunks = []

    def release(self) -> None:
        self._thread = threading.Thread(target=self._answer, args=[self._chunks[:]])
        self._thread.start()

    def finished(self) -> bool:
        done = not self._thread.is_alive()
        while self._arrived:
            self.pieces.append((perf_counter(), self._arrived.pop(0)))
        return done

    def _answer(self, chunks: list[Any]) -> None:
        self._messages.append({"role": "user", "content": transcribe(self._whisper, np.concatenate(chunks))})
        self._before_reply()
        reply = ""
        for piece in self._chat(self._messages, prompt.LOCAL.max_tokens):
            reply += piece
            if piece.strip():
                self._arrived.append(piece)
            self._on_text(reply, last=False)
        self._on_text(reply, last=True)
        self._messages.append({"role": "assistant", "content": reply})

    def _before_reply(self) -> None: ...

    def _on_text(self, reply: str, *, last: bool) -> None: ...

    def _chat(self, messages: list[Any], max_tokens: int) -> Iterator[str]:
        sampling = {"temperature": prompt.LOCAL.temperature, "repeat_penalty": prompt.LOCAL.repeat_penalty}
        for chunk in self._complete({"messages": messages, "max_tokens": max_tokens, "stream": True, **sampling}):
            yield "".join(choice["delta"].get("content") or "" for choice in chunk["choices"])

    def _start_model(self, threads: int) -> None:
        self._llama = bare_llama(threads)

    def _complete(self, request: dict[str, Any]) -> Any:
        return self._llama.create_chat_completion(**request)


class SpeakingRecipe(Recipe):
    """The recipe, with Piper run on its first sentence. Its sound counts as heard the moment it is made."""

    def __init__(self, threads: int) -> None:
        from piper import PiperVoice

        from engine_plugin.backends.onnx import session

        super().__init__(threads)
        self._piper = PiperVoice.load(weights(VOICE))
        self._piper.session = session(weights(VOICE), threads, VOICE)
        list(self._piper.synthesize("Hello there."))

    def _on_text(self, reply: str, *, last: bool) -> None:
        if not self.sounds and reply.strip() and (last or reply.rstrip().endswith((".", "!", "?"))):
            chunk = next(iter(self._piper.synthesize(reply)))
            self.sounds.append((perf_counter(), len(chunk.audio_float_array) / chunk.sample_rate))


class CallingRecipe(SpeakingRecipe):
    """It writes a tool call, and then a reply from the result. The call is taken as right, whatever it says."""

    def new_conversation(self) -> None:
        tool = {"name": "order", "parameters": {"drink": get_args(Drink), "milk": get_args(Milk), "count": "integer"}}
        system = f"You are {BARISTA.name}. {BARISTA.persona}\nYou have this tool: {json.dumps(tool)}"
        self._messages = [
            {"role": "system", "content": f"{system}\nCall it, then reply in one short sentence."},
            {"role": "user", "content": BARISTA.actions[0].examples[0]},
            {"role": "assistant", "content": '{"name": "order", "arguments": {"drink": "latte"}}'},
            {"role": "user", "content": "Result: added to the order. Tell the customer."},
            {"role": "assistant", "content": "I have added a latte to your order."},
        ]
        list(self._chat([*self._messages, {"role": "user", "content": "Hi"}], 1))

    def _before_reply(self) -> None:
        call = "".join(self._chat(self._messages, prompt.LOCAL.max_tokens))
        self.acted = '"order"' in call
        self._messages += [{"role": "assistant", "content": call}, self._messages[3]]


class Server(Recipe):
    """The recipe, with llama.cpp's own server beside the game in place of llama-cpp-python."""

    def __init__(self, program: str) -> None:
        self._program = program
        super().__init__(CORES)

    def _start_model(self, threads: int) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self._url = f"http://127.0.0.1:{port}"
        settings = "--host", "127.0.0.1", "--port", str(port), "-t", str(threads), "-c", "4096", "-np", "1"
        server = subprocess.Popen(
            [self._program, "-m", weights(GPT), *settings], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        atexit.register(server.kill)
        for _ in range(300):
            try:
                urllib.request.urlopen(f"{self._url}/health").close()
                return
            except urllib.error.URLError:
                time.sleep(0.2)
        raise RuntimeError(f"{self._program} did not start.")

    def _complete(self, request: dict[str, Any]) -> Any:
        body, headers = json.dumps(request).encode(), {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(f"{self._url}/v1/chat/completions", body, headers)) as reply:
            yield from (json.loads(line[6:]) for line in reply if line.startswith(b"data: {"))


class SpeakingServer(Server, SpeakingRecipe):
    pass


def transcribe(whisper: Any, audio: Any) -> str:
    """Full-window greedy decoding."""
    segments, _ = whisper.transcribe(audio, language="en", beam_size=1, temperature=0, without_timestamps=True)
    return "".join(segment.text for segment in segments).strip()


def bare_llama(threads: int) -> Any:
    from llama_cpp import Llama

    return Llama(weights(GPT), n_ctx=4096, n_threads=threads, n_threads_batch=threads, verbose=False)


def make(name: str, server: str) -> Contender:
    first, *more = name.split("+")
    kind, _, variant = first.partition("-")
    if kind == "plugin":
        plugin = Barista if "order" in more else OpenMicrophone if "open" in more else Plugin
        return plugin(variant or "balance", VOICE if more else None)
    if kind == "recipe":
        return (CallingRecipe if "order" in more else SpeakingRecipe if more else Recipe)(int(variant or CORES))
    return (SpeakingServer if more else Server)(server) if kind == "server" else Contender()
