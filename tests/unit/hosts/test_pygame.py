"""The pygame adapter, talk key, events and dialogue box, on the scripted engine and with no window."""

import time

import pygame
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine_plugin as ep
from engine_plugin import hosts
from engine_plugin.hosts.captions import Captions, wrap
from engine_plugin.testing import ScriptedEngine

DOWN, UP = (pygame.event.Event(kind, key=pygame.K_SPACE) for kind in (pygame.KEYDOWN, pygame.KEYUP))


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield pygame.display.set_mode((640, 300))
    pygame.display.quit()


@pytest.fixture
def ai(screen):
    with ScriptedEngine(fps=2) as ai:  # So that no frame is overdue, however busy the machine.
        yield ai


@pytest.fixture
def brom(ai):
    return ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])


def test_a_frame_is_counted_once_however_often_the_loop_reads_events(ai):
    untouched = pygame.event.get, pygame.display.flip
    detach = hosts.attach(ai, pygame)
    for present in (pygame.display.flip, pygame.display.update):
        pygame.event.pump()
        pygame.event.get(pygame.QUIT)
        pygame.event.poll()
        present()
    pygame.display.flip()
    assert (ai.stats.frames, ai.time_s) == (3, 1.5)
    with pytest.raises(ep.InputError, match="already attached"):
        hosts.attach(ai, pygame)
    detach()
    assert (pygame.event.get, pygame.display.flip) == untouched


def test_a_game_that_stops_flipping_still_gets_its_callbacks(ai, brom):
    ai.fps = 1000
    detach, turn = hosts.attach(ai, pygame), brom.say("Still here.")
    for _ in range(5):
        pygame.event.get()
        time.sleep(0.003)
    detach()
    assert turn.done


def test_closing_an_engine_unhooks_it_and_not_one_attached_later(ai):
    untouched = pygame.display.flip
    with ScriptedEngine() as first:
        hosts.attach(first, pygame)
        pygame.display.flip()
    pygame.display.flip()
    assert pygame.display.flip is untouched
    hosts.attach(ai, pygame)
    with ScriptedEngine() as later:
        detach = hosts.attach(later, pygame)
        ai.close()
        pygame.display.flip()
        pygame.display.flip()
        assert (ai.stats.frames, later.stats.frames) == (0, 2)
        detach()


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda ai, brom: hosts.attach(ai, pygame.display.get_surface()), "the pygame module, .* not Surface"),
        (lambda ai, brom: hosts.attach(pygame, ai), "Engine first"),
        (lambda ai, brom: hosts.PushToTalk("Brom"), "character from ai.npc"),
        (lambda ai, brom: hosts.PushToTalk(brom, "v"), "pygame.K_v"),
        (lambda ai, brom: hosts.DialogueBox(brom), r"DialogueBox\(ai, brom\)"),
        (lambda ai, brom: hosts.post_events(), "needs a character"),
    ],
)
def test_a_wrong_argument_is_named(ai, brom, misuse, message):
    with pytest.raises(ep.InputError, match=message):
        misuse(ai, brom)


def test_the_release_goes_to_whoever_was_listening_and_so_does_losing_focus(ai, brom):
    mira, talk = ai.npc("Mira", "An innkeeper."), hosts.PushToTalk(None)
    assert [talk.process_event(event) for event in (DOWN, UP)] == [False, False]
    talk.npc = brom
    assert not talk.process_event(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_w))
    assert talk.process_event(DOWN)
    talk.npc = mira
    talk.process_event(DOWN)
    assert (brom.listening, mira.listening) == (True, False)
    assert (talk.process_event(UP), brom.listening) == (True, False)
    talk.process_event(DOWN)
    assert (mira.listening, talk.process_event(pygame.event.Event(pygame.WINDOWFOCUSLOST))) == (True, False)
    assert not mira.listening


def test_events_reach_the_queue_in_order_and_none_is_posted_after_the_window_has_gone(ai, brom, caplog):
    kind = hosts.post_events(brom, ai)
    turn = ai.finish(brom.tell("How much is a sword?"))
    *pieces, done = pygame.event.get(kind)
    assert "".join(piece.text for piece in pieces) == done.text == "A sword costs 40 gold."
    assert (done.kind, done.npc, done.turn) == ("done", brom, turn)
    ai._events.emit(ep.Event("placement", "It has moved."))
    assert [(event.kind, event.npc) for event in pygame.event.get(kind)] == [("placement", None)]
    brom.tell("Wait!")
    pygame.display.quit()
    ai.close()
    assert not caplog.records


def test_captions_follow_a_turn_from_the_key_until_it_has_been_read(ai, brom):
    captions, ai.fps = Captions(ai, [brom]), 60

    def shown():
        return [caption.text for caption in captions.now()]

    assert shown() == []
    brom.listen()
    assert shown() == ["Listening..."]
    ai.finish(brom.stop_listening())
    assert shown() == ["Nothing was heard."]
    turn = brom.tell("How much is a sword?")
    assert shown() == ["You: How much is a sword?", "..."]
    ai.finish(turn)
    ai.advance(3)
    assert shown() == ["You: How much is a sword?", "Brom: A sword costs 40 gold."]
    ai.advance(3)
    assert shown() == []
    ai.script("Hello.", error=ep.WorkerError("It died.\nA long log."))
    ai.finish(brom.tell("Hello."))
    assert shown() == ["You: Hello.", "It died."]


@pytest.mark.parametrize("text", ["word " * 2000, "剣" * 300, "a\0b ‍ 😀"], ids=["long", "unspaced", "odd"])
def test_the_box_stays_on_the_screen_whatever_is_said(ai, brom, screen, text):
    box = hosts.DialogueBox(ai, brom)
    assert not box.draw(screen)
    ai.finish(brom.say(text))
    area = box.draw(screen)
    assert screen.get_rect().contains(area)
    assert pygame.surfarray.array3d(screen.subsurface(area)).max() > 150


@given(st.text("ab \n", max_size=60), st.integers(1, 12))
def test_wrapping_loses_no_letter_and_overfills_no_row(text, width):
    rows = wrap(text, lambda row: len(row) <= width)
    assert "".join(rows).replace(" ", "") == "".join(text.split())
    assert all(0 < len(row) <= width for row in rows)


def key(code, text=None):
    down = pygame.event.Event(pygame.KEYDOWN, key=code, unicode=text or "")
    return [down, pygame.event.Event(pygame.TEXTINPUT, text=text)] if text else [down]


def test_a_line_is_typed_shown_and_said_to_a_group(ai, brom):
    group = ai.group([ai.npc("Edda", "A weaver."), brom])
    typing, captions, repeat = hosts.TextInput(group, pygame.K_t), Captions(ai, [group]), pygame.key.get_repeat()
    assert not any(map(typing.process_event, key(pygame.K_w, "w")))
    events = [*key(pygame.K_t, "t"), *key(pygame.K_b, "Brom,"), *key(pygame.K_SPACE, " "), *key(0, "héx")]
    assert all(map(typing.process_event, [*events, *key(pygame.K_BACKSPACE)]))
    assert (typing.active, captions.now()[-1].text) == (True, "> Brom, hé_")
    typing.process_event(*key(pygame.K_RETURN))
    ai.finish(typing.turn)
    assert [one.text for one in captions.now()] == ["You: Brom, hé", "Brom: I see."]
    assert (typing.active, typing.text, pygame.key.get_repeat()) == (False, "", repeat)


def test_a_line_that_is_always_open_leaves_other_keys_to_the_game_and_enter_to_an_input_method(brom):
    typing = hosts.TextInput(brom, key=None)
    composing = pygame.event.Event(pygame.TEXTEDITING, text="にほ")
    events = [*key(pygame.K_F5), *key(pygame.K_RETURN), *key(0, "a"), composing, *key(pygame.K_RETURN)]
    assert [typing.process_event(one) for one in events][:2] == [False, True]
    assert (typing.text, typing.turn) == ("a", None)
    typing.npc = None
    assert not typing.process_event(*key(pygame.K_RETURN))
