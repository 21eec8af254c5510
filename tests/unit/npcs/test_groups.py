"""Characters who are together."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import record

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine
from engine_plugin.turn.address import addressed, unaddressed


@pytest.fixture
def ai():
    with ScriptedEngine() as ai:
        yield ai


def gather(ai):
    mara = ai.npc("Mara", "A housekeeper.", ["The linen is in the press."], "auto")
    return ai.group([mara, ai.npc("Old Hobb", "A cook.", ["The soup is leek."], "auto")])


@pytest.fixture
def parlour(ai):
    return gather(ai)


@pytest.mark.parametrize(
    ("line", "set_off", "named"),
    [
        ("Mara, where was Edwin?", ["Mara"], ["Mara", "Edwin Vane"]),
        ("Where was Mara, Edwin Vane?", ["Edwin Vane"], ["Mara", "Edwin Vane"]),
        ("Well, Edwen. Speak.", ["Edwin Vane"], ["Edwin Vane"]),
        ("mara said so", [], ["Mara"]),
        ("Vane, come here.", [], []),
        ("Where is the key?", [], []),
    ],
)
def test_a_name_that_has_a_clause_to_itself_is_addressed(line, set_off, named):
    assert addressed(["Mara", "Edwin Vane", "Lady Vane", "Tom the Cook"], line) == (set_off, named)


def test_the_address_is_left_out_of_what_is_judged():
    lines = "Edwin, who did it?", "Who did it, Edwin?", "I arrest Edwin.", "Edwin."
    assert [unaddressed("Edwin Vane", line) for line in lines] == ["Who did it?", "Who did it?", *lines[2:]]


def test_the_one_addressed_or_best_placed_or_last_to_speak_answers(ai, parlour):
    lines = [
        "What is the soup?",
        "Really?",
        "Mara, is the soup good?",
        "Is that so?",
        "hobb come here",
        "Was Hobb there?",
    ]
    names = [ai.finish(parlour.tell(line)).npc.name for line in lines]
    assert names == ["Old Hobb", "Old Hobb", "Mara", "Mara", "Old Hobb", "Mara"]
    parlour.focus = parlour.npcs[1]
    assert ai.finish(parlour.tell("Good evening.")).npc is parlour.npcs[1]


def test_an_answer_goes_to_the_one_who_asked(ai, parlour):
    answers = []
    ai.finish(parlour.npcs[1].ask("Linen or silk?", ["linen", "silk"], answers.append))
    ai.finish(parlour.tell("Linen."))
    assert answers == ["linen"]


def test_the_others_overhear_what_goes_through_the_group_and_nothing_else(ai, parlour):
    mara, hobb = parlour.npcs
    hobb.facts.add("The soup was poisoned.", when="never")
    ai.finish(parlour.tell("Hobb, what is the soup?"))
    ai.finish(parlour.say(hobb, "Dinner is at eight."))
    ai.finish(hobb.tell("Between us, I am a spy."))
    text = ai.finish(mara.tell("What did he say?")).why.prompt
    assert [one in text for one in ("leek", "at eight", "spy", "poisoned")] == [True, True, False, False]
    assert len(mara.history) == 2


def test_a_spoken_line_gives_its_events_to_the_group_and_to_the_one_who_answers(ai, parlour):
    events = [record(one, "heard", "text", "done") for one in (parlour, *parlour.npcs)]
    turn = parlour.listen()
    ai.player_says("Hobb, hello.")
    ai.advance(0.3)
    assert (turn.npc, parlour.listening) == (None, True)
    ai.finish(parlour.stop_listening())
    kinds = [[event.kind for event in own if event.final] for own in events]
    assert kinds == [(whole := ["heard", "text", "text", "done"]), [], whole]


def test_they_talk_among_themselves_until_the_player_breaks_in(ai, parlour):
    mara, hobb = parlour.npcs
    talk = parlour.converse("the linen", lines=9)
    while not hobb.speaking:
        ai.advance(1 / 60)
    turn = ai.finish(parlour.tell("Mara, enough."))
    assert (talk.done, talk.lines[0], turn.npc) == (True, ("Mara", "The linen is in the press."), mara)
    assert "in the press" in hobb.save()["noticed"][0][1]


def test_a_closed_member_leaves_and_an_empty_or_closed_group_says_so(ai, parlour):
    mara, hobb = parlour.npcs
    turn = parlour.tell("Mara, hello.")
    mara.close()
    assert (ai.finish(turn).npc, parlour.npcs) == (hobb, (hobb,))
    for wrong in [], [hobb, hobb], hobb, ["Hobb"]:
        with pytest.raises(ep.InputError, match="one or more different characters"):
            ai.group(wrong)
    hobb.close()
    with pytest.raises(ep.ClosedError, match="group of Mara, Old Hobb is closed"):
        parlour.tell("Anyone?")


def test_a_conversation_ends_at_an_interruption_between_its_lines_and_then_parts_its_speakers(ai):
    mara, hobb = ai.npc("Mara", "A maid.", ["The soup is thin."]), ai.npc("Hobb", "A cook.")
    talk = ai.converse([mara, hobb], "the soup")
    mara.on("done", lambda _: talk.done or hobb.interrupt())
    ai.advance(5)
    mara.listen()
    assert (len(talk.lines), ai.finish(hobb.say("Help!")).reply) == (1, "Help!")


def test_a_turn_that_is_under_way_is_overheard_in_a_save_and_ends_for_its_speaker_at_a_close(ai, parlour):
    mara, hobb = parlour.npcs
    turn, ended = parlour.say(mara, "It is under the stairs, behind the coal."), record(mara, "done")
    ai.advance(1.4)
    assert "under the stairs" in hobb.save()["noticed"][0][1]
    parlour.close()
    ai.finish(turn)
    assert [event.turn for event in ended] == [turn]


def test_only_the_askers_own_scripted_line_stands_in_for_its_reply(ai, parlour):
    mara, hobb = parlour.npcs
    for speaker, reply in (hobb, "I see."), (mara, ""):
        mara.ask("Red?", ["yes", "no"], lambda _, speaker=speaker: parlour.say(speaker, "Good."))
        assert ai.finish(mara.tell("Yes.")).reply == reply


DEEDS = ["tell", "say", "ask", "remark", "converse", "listen", "interrupt", "load", "wait", "wait"]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(DEEDS), st.integers(0, 3)), max_size=14), st.booleans())
def test_whatever_the_game_does_voices_never_overlap_and_each_turn_ends_once(deeds, closes):
    with ScriptedEngine() as ai:
        parlour, turns, start = gather(ai), [], ai.save()
        npcs = [*parlour.npcs, ai.npc("Edwin", "A nephew.", voice="auto")]
        hall, errors = ai.group(npcs[1:]), record(ai, "error")
        ended = [record(npc, "done") for npc in npcs]

        def wait(frames):
            for _ in range(frames):
                ai.advance(1 / 60)
                assert all(sum(npc.speaking for npc in group.npcs) <= 1 for group in (parlour, hall))

        for deed, index in deeds:
            npc, one = npcs[index % 3], (parlour, hall, npcs[0], npcs[2])[index]
            if deed == "listen":
                turns.append(one.listen())
                ai.player_says("The soup.")
                wait(5)
                one.stop_listening()
            elif deed in ("say", "remark", "tell"):
                turns.append(getattr(one if deed == "tell" else npc, deed)("The soup."))
            elif deed == "ask":
                turns.append(npc.ask("Soup?", ["yes", "no"], lambda _: None))
            else:
                {
                    "converse": lambda: hall.converse("soup", 2),
                    "interrupt": one.interrupt,
                    "load": lambda: ai.load(start),
                    "wait": lambda: wait(25),
                }[deed]()
        if closes:
            npcs[1].close()
        while not all(turn.done for turn in turns):
            wait(10)
            assert ai.time_s < 100
        done = [id(event.turn) for own in ended for event in own]
        assert (len(done), errors, [turn.error for turn in turns if turn.error]) == (len(set(done)), [], [])
