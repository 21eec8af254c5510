"""A long talk in which the player and the game keep changing their minds."""

import json
import random
from collections import Counter
from collections.abc import Iterator

import engine_plugin as ep
from benchmarks.stress.harness import ASR, EMBED, GPT, QUESTIONS, STORY, VOICE, Books, Size, Usage, play, require, tally

_SWAP_EVERY = 50
_FATES = {"left alone": 30, "cancelled": 25, "interrupted": 25, "talked over": 18, "reloaded": 2}
_SHORT_REPLY = ep.GptOptions(max_tokens=8)


class Talk:
    """Two characters, one of them with a voice, and a recording of the player."""

    def __init__(self, ai: ep.Engine, books: Books, chance: random.Random) -> None:
        self.ai, self.books, self.chance = books.watch(ai), books, chance
        self.npcs = books.npc(ai, "Brom"), books.npc(ai, "Mira")
        self.npcs[1].voice.model, self.npcs[1].voice.plays, self.npcs[1].voice.speed = VOICE, False, 2
        with ai.create("tts", VOICE) as tts:
            self.recording = tts.evaluate(text=QUESTIONS[0], options=ep.TtsOptions(variation=0))["audio"]
        ai.wait_ready()

    def begin(self, spoken: float, voiced: float) -> tuple[ep.NPC, ep.Turn]:
        npc = self.npcs[self.chance.random() < voiced]
        turn = npc.hear(self.recording) if self.chance.random() < spoken else npc.tell(self.chance.choice(QUESTIONS))
        return npc, self.books.turn(turn)

    def settle(self) -> None:
        """In the mode with the highest floor, as the floor is all that a busy machine gives."""
        self.ai.mode, self.ai.budget_ms = "compute", None
        self.books.settle(self.ai, *self.npcs)


def turns(size: Size, chance: random.Random) -> Iterator[str]:
    books, changes, before = Books(), Counter[str](), None
    with ep.Engine(mode="compute", asr=ASR, gpt=GPT) as ai:
        talk, side = Talk(ai, books, chance), ai.create("embed", EMBED)
        while size.goes_on(done := books.turns.total(), size.turns):
            if done >= (changes["model swaps"] + 1) * min(_SWAP_EVERY, size.turns * 2 // 3):
                side = _swap(talk, side, changes["model swaps"])
                changes["model swaps"] += 1
            if not before and done >= max(size.turns // 5, 4 * _SWAP_EVERY) and side.feature == "embed":
                before = done, Usage.of(ai)  # By now the caches have filled.
            if chance.random() < 0.2:
                ai.mode, ai.fps = chance.choice(["graphics", "balance", "compute"]), chance.choice([30, 60, 144])
                ai.budget_ms = chance.choice([None, None, None, 8])
                changes["mode changes"] += 1
            _disturbed_turn(talk, side)
            play(ai, lambda: books.settled, chance.uniform(0, 1))
            talk.settle()
        require(not books.errors and not books.turns["failed"], f"Something failed: {books.errors}")
        yield f"{books.turns.total()} turns ({tally(books.turns)}), {tally(changes)}"
        yield f"{books.jobs.total()} jobs beside them ({tally(books.jobs)})"
        if before:
            side.close()
            ai.create("embed", EMBED)
            yield f"from turn {before[0]} to the end: {before[1].growth(Usage.of(ai))}"


def _disturbed_turn(talk: Talk, side: ep.Instance) -> None:
    ai, chance, books = talk.ai, talk.chance, talk.books
    npc, turn = talk.begin(spoken=0.1, voiced=0.1)
    job = _side_job(talk, side) if chance.random() < 0.2 else None
    fate = chance.choices([*_FATES], [*_FATES.values()])[0]
    if fate != "left alone":
        play(ai, lambda: turn.reply or turn.done, chance.uniform(0, 0.3))
    if job and chance.random() < 0.5:
        job.cancel()
    if fate == "cancelled":
        turn.cancel()
    elif fate == "interrupted":
        npc.interrupt()
    elif fate == "talked over":
        queued = books.turn(npc.tell(STORY))
        turn.cancel()
        play(ai, lambda: queued.done, chance.uniform(0, 0.3))
        npc.interrupt()
    elif fate == "reloaded":
        npc.interrupt()
        npc.load(json.loads(json.dumps(npc.save())))


def _side_job(talk: Talk, side: ep.Instance) -> ep.Job:
    if side.feature == "gpt":
        return talk.books.submit(side, text=STORY, options=_SHORT_REPLY)
    if side.feature == "asr":
        return talk.books.submit(side, audio=talk.recording)
    return talk.books.submit(side, texts=[f"Boat {talk.chance.randrange(100)}"])


def _swap(talk: Talk, side: ep.Instance, count: int) -> ep.Instance:
    """Close a model that is at work and load another, and now and then move a character to a new engine and back."""
    _side_job(talk, side)
    play(talk.ai, at_most_s=talk.chance.uniform(0, 0.1))
    side.close()
    talk.settle()
    if count % 4 == 1:
        with talk.books.watch(ep.Engine(mode="compute", asr=None, gpt=GPT)) as other:
            twin = talk.books.npc(other, talk.npcs[0].name)
            twin.load(talk.npcs[0].save())
            talk.books.turn(twin.tell(QUESTIONS[0]))
            talk.books.settle(other, twin)
            talk.npcs[0].load(twin.save())
    return talk.ai.create(("gpt", "asr", "embed")[count % 3])
