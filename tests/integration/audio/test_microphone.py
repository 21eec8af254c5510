"""Push to talk through a real PulseAudio server."""

import ctypes

import psutil
import pytest
import soundfile
from support import finish, pump, pump_for, record, words

import engine_plugin as ep
from benchmarks.room import play

LINE = "Seven horses ran across the field."
OTHER = "The bridge fell down last winter."


@pytest.fixture
def brom(room, own):
    npc = own.npc("Brom", "A gruff blacksmith.")
    npc.max_tokens = 8
    return npc


def open_microphone(ai, name=None):
    ai.microphone.open(name)
    pump(ai, lambda: ai.microphone.device)
    pump_for(ai, 0.3)


def hear_out(ai, *speakers):
    pump(ai, lambda: all(speaker.poll() is not None for speaker in speakers))
    pump_for(ai, 0.3)


def say(ai, npc, file):
    npc.listen()
    pump(ai, lambda: ai.microphone.device)
    hear_out(ai, play(file))
    return finish(ai, npc.stop_listening())


def test_the_chosen_device_is_recorded_and_not_the_default(room, own, brom, speak):
    room.add_room("hall", 44_100)
    room.plug("Headset", "hall", default=False)
    room.plug("Webcam")
    assert {"Headset", "Webcam"} <= set(own.microphone.devices())
    assert (own.microphone.device, room.recording) == (None, False)

    open_microphone(own, "headset")
    turn, levels = brom.listen(), [own.microphone.level]
    speakers = play(speak(LINE), "hall"), play(speak(OTHER))
    pump(own, lambda: levels.append(own.microphone.level) or speakers[0].poll() is not None)
    hear_out(own, *speakers)
    assert brom.listen() is brom.stop_listening() is turn
    assert words(finish(own, turn).heard) == words(LINE)
    assert turn.reply
    assert levels[0] < 0.1 < 0.5 < max(levels)

    own.microphone.close()
    pump(own, lambda: not room.recording)
    errors = record(own, "error")
    own.microphone.open("Studio")
    pump(own, lambda: errors)
    assert all(part in errors[0].text for part in ("'Studio' was not found", "'Headset'"))
    assert own.microphone.device is None


def test_speech_from_just_before_the_key_is_kept(room, own, brom, speak):
    room.plug()
    own.wait_ready()
    open_microphone(own)
    speaker = play(speak(LINE))
    pump(own, lambda: own.microphone.level > 0.2)
    pump_for(own, 0.3)
    brom.listen()
    hear_out(own, speaker)
    assert words(finish(own, brom.stop_listening()).heard) == words(LINE)


def test_nothing_is_lost_while_the_game_holds_the_gil(room, own, brom, speak):
    room.plug()
    open_microphone(own)
    brom.listen()
    speaker = play(speak(LINE))
    ctypes.PyDLL(None).sleep(int(soundfile.info(speak(LINE)).duration) + 2)
    speaker.wait()
    assert words(finish(own, brom.stop_listening()).heard) == words(LINE)


def test_a_reply_begun_in_a_pause_is_never_shown_if_the_speech_goes_on(room, own, brom, speak):
    room.plug()
    own.wait_ready()
    open_microphone(own)
    events = record(brom, "heard", "text")
    turn = brom.listen()
    exchange = brom._listening
    hear_out(own, play(speak(LINE)))
    pump(own, lambda: exchange._draft and exchange._draft.writing)
    first = exchange._draft
    hear_out(own, play(speak(OTHER)))
    pump(own, lambda: exchange._draft not in (None, first) and exchange._draft.writing)
    second = exchange._draft
    assert {(event.kind, event.final) for event in events} == {("heard", False)}
    assert (turn.reply, brom.history) == ("", [])

    brom.stop_listening()
    pump(own, lambda: turn.reply)
    assert exchange._draft in (second, None)
    assert words(second.heard) == words(turn.heard) == words(f"{LINE} {OTHER}")
    assert finish(own, turn).reply
    assert [line["content"] for line in brom.history] == [turn.heard, turn.reply]


def test_with_no_sound_system_one_event_says_so_and_typing_works(monkeypatch, own):
    monkeypatch.setenv("PULSE_SERVER", "unix:/nonexistent")
    monkeypatch.setenv("ALSA_CONFIG_PATH", "/dev/null")
    npc = own.npc("Brom", "A gruff blacksmith.")
    errors = record(npc, "error"), record(own, "error")
    npc.listen()
    turn = finish(own, npc.stop_listening())
    assert isinstance(turn.error, ep.MicrophoneError)
    assert finish(own, npc.tell("Hello.")).reply
    assert ["No microphone" in event.text for event in errors[0] + errors[1]] == [True]


def test_a_muted_microphone_is_named(room, own, brom, speak):
    room.plug()
    room.control("set-source-mute", "mic", "1")
    errors = record(own, "error")
    assert say(own, brom, speak(LINE)).heard == ""
    assert ["muted" in event.text for event in errors] == [True]
    room.control("set-source-mute", "mic", "0")
    assert words(say(own, brom, speak(LINE)).heard) == words(LINE)


def test_unplugging_mid_sentence_is_one_event_and_plugging_back_works(room, own, brom, speak):
    microphone, errors = room.plug(), record(own, "error")
    open_microphone(own)
    turn, speaker = brom.listen(), play(speak(LINE))
    pump(own, lambda: own.microphone.level > 0.2)
    room.unplug(microphone)
    assert "'mic' was unplugged" in str(finish(own, turn).error)
    assert brom.stop_listening() is turn
    hear_out(own, speaker)
    assert (len(errors), own.microphone.device) == (1, None)

    room.plug()
    assert words(say(own, brom, speak(OTHER)).heard) == words(OTHER)
    assert len(errors) == 1


def test_a_killed_capture_process_is_reported_and_replaced(room, own, brom, speak):
    room.plug()
    open_microphone(own)
    turn = brom.listen()
    psutil.Process(own._audio.process.pid).kill()
    assert isinstance(finish(own, turn).error, ep.MicrophoneError)
    assert words(say(own, brom, speak(LINE)).heard) == words(LINE)


def test_closing_while_recording_cancels_the_turn_and_frees_the_device(room, own, brom):
    room.plug()
    open_microphone(own)
    turn = brom.listen()
    own.close()
    assert (turn.done, turn.cancelled) == (True, True)
    pump(own, lambda: not room.recording)


def test_the_speakers_are_never_taken_for_a_missing_microphone(room, own, brom, speak):
    assert "No microphone" in str(finish(own, brom.listen()).error)
    room.plug()
    assert words(say(own, brom, speak(LINE)).heard) == words(LINE)
