"""Voices, faces and hands-free talk, in a real PulseAudio room whose microphone hears the speakers."""

import json
import threading

import numpy as np
import psutil
import pytest
from support import ASR, GPT, PATIENCE_S, VOICE, finish, pump, pump_for, record, words

import engine_plugin as ep
from benchmarks.room import Room, Tape, play
from engine_plugin.audio.signal import lipsync
from engine_plugin.backends.piper.reading import read_aloud

COUNT = (
    "One, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen, fifteen, "
    "sixteen, seventeen, eighteen, nineteen, twenty."
)
LINE = "Mr. Smith paid $29.95 for the boat. Maybe we will see who moves first."


@pytest.fixture(scope="module")
def room():
    with Room() as room, pytest.MonkeyPatch.context() as patch:
        for name, value in room.environment.items():
            patch.setenv(name, value)
        room.plug()
        yield room


@pytest.fixture(scope="module")
def shared(room):
    with ep.Engine(asr=ASR, gpt=GPT) as ai:
        yield ai


@pytest.fixture
def brom(ai):
    npc = ai.npc("Brom", "A gruff blacksmith.", voice=VOICE)
    ai.wait_ready()
    yield npc
    npc.stop_listening()
    npc.interrupt()
    ai.speaker.place((0, 0, 0))
    pump_for(ai, 0.2)


def hear(ai, audio):
    return words(ai._npc_manager._services.asr.evaluate(audio=audio)["text"])


def test_speech_comes_with_its_words_and_mouth_shapes_in_time(ai, brom):
    tts, results = brom._context.channel.tts, []
    job = tts.submit(results.append, text=LINE, options=ep.TtsOptions(variation=0))
    pump(ai, lambda: job.done)
    assert [len(result.outputs["words"]) for result in results] == [7, 7, 14]
    whole = results[-1].outputs
    audio, starts = whole["audio"], [word.start_s for word in whole["words"]]
    assert "".join(word.text for word in whole["words"]) == LINE
    assert starts == sorted(starts)
    assert hear(ai, ep.Audio(audio.samples[int(starts[7] * audio.rate) - 500 :], audio.rate)).startswith(
        "maybe we will"
    )
    assert whole["visemes"][-1].end_s == pytest.approx(audio.seconds)
    assert [viseme.name for viseme in whole["visemes"] if viseme.name != "sil"][:3] == ["PP", "ih", "SS"]

    by_ear = lipsync.analyse(audio, "").mouth[: len(whole["mouth"]) - 2, 0]
    assert np.corrcoef(by_ear, whole["mouth"][: len(by_ear), 0])[0, 1] > 0.6
    fast = tts.evaluate(text=LINE, options=ep.TtsOptions(speed=2))["audio"]
    assert fast.seconds < 0.8 * audio.seconds
    assert tts.evaluate(text="… 🙂 [[\0")["words"][-1].text == " [[\0"


def test_a_line_is_heard_from_its_side_while_text_and_face_follow_it(ai, brom):
    events, opens = record(brom, "speech", "text", "done"), []
    brom.voice.position = (2, 0, 0)
    ai.speaker.place((0, 0, 0), right=(-1, 0, 0))
    with Tape() as tape:
        turn = brom.say("The river is wide today. Take the bridge.")
        pump(ai, lambda: turn.done, lambda: opens.append(brom.face.weights["open"]))
        pump_for(ai, 0.2)
    assert hear(ai, ep.Audio(tape.samples, tape.RATE)) == words(turn.reply) == "the river is wide today take the bridge"
    left, right = tape.samples.std(axis=0)
    assert left / right == pytest.approx(brom.voice.gains[0] / brom.voice.gains[1], rel=0.1)
    assert left > 2 * right
    assert [event.kind for event in events] == ["speech", *["text"] * 5, "speech", *["text"] * 3, "done"]
    assert max(opens) > 0.5
    assert (brom.face.viseme, set(brom.face.weights.values())) == ("sil", {0})
    assert turn.timings["first_sound_ms"] < turn.timings["done_ms"]


def test_the_voice_starts_while_the_reply_is_still_being_written(ai, brom):
    sounded = threading.Event()

    def write(text: str):
        yield "Good evening. It"
        yield " sounded." if sounded.wait(PATIENCE_S / 2) else " was mute."

    brom.stages.replace("write", write)
    brom.on("speech", lambda _: sounded.set())
    assert finish(ai, brom.tell("Hello.")).reply == "Good evening. It sounded."


def test_an_interruption_at_five_leaves_no_stale_sound_and_a_true_history(ai, brom):
    brom.on("text", lambda event: "five" in event.text and brom.interrupt())
    with Tape() as tape:
        turn = finish(ai, brom.say(COUNT))
        pump_for(ai, 0.5)
        quiet_from = len(tape.samples)
        pump_for(ai, 1.0)
    assert turn.cancelled
    assert brom.history[-1]["content"] == turn.reply == "One, two, three, four, five,"
    assert np.abs(tape.samples[:quiet_from]).max() > 0.1
    assert len(tape.samples) > quiet_from
    assert not tape.samples[quiet_from:].any()
    assert brom.face.viseme == "sil"


def test_a_game_can_play_the_samples_itself(ai, brom):
    brom.voice.plays, speech = False, record(brom, "speech")
    with Tape() as tape:
        turn = finish(ai, brom.say("Good morning."))
    assert not tape.samples.any()
    assert hear(ai, speech[0].audio) == words(speech[0].text) == words(turn.reply) == "good morning"
    assert speech[0].visemes


def test_a_recorded_line_moves_the_face_and_shows_its_subtitle(ai, speak, tmp_path):
    npc, opens, shown = ai.npc("Edda", "A weaver."), [], []
    npc.on("text", lambda _: shown.append(len(opens)))
    turn = npc.play(speak("Far apart are the stars."), "Far apart are the stars.")
    pump(ai, lambda: turn.done, lambda: opens.append(npc.face.weights["open"]))
    assert (turn.reply, turn.error) == ("Far apart are the stars.", None)
    assert max(opens) > 0.6
    assert shown[0] < shown[-1]
    (tmp_path / "bad.wav").write_text("no sound")
    record(npc, "error")
    assert "cannot be decoded" in str(finish(ai, npc.play(tmp_path / "bad.wav")).error)


@pytest.mark.alone
def test_hands_free_it_neither_interrupts_nor_answers_its_own_voice(ai, brom, speak):
    heard, done = record(brom, "heard"), record(brom, "done")
    first = brom.listen(hands_free=True)
    pump(ai, lambda: ai.microphone.device)
    pump_for(ai, 0.5)
    levels, turn = [], brom.say("Where is the old mill? Tell me, what is your name, and who sent you here?")
    pump(ai, lambda: turn.done, lambda: levels.append(ai.microphone.level))
    pump_for(ai, 1.5)
    assert max(levels) > 0.5
    assert (turn.cancelled, heard, [event.turn for event in done], first.done) == (False, [], [turn], False)

    play(speak("Seven horses ran across the field."))
    pump(ai, lambda: first.reply or first.done)
    assert (words(first.heard), brom.listening) == ("seven horses ran across the field", True)


def test_hands_free_its_own_words_do_not_interrupt_it_when_the_canceller_misses_them(ai, room, brom, speak):
    room.add_room("elsewhere", 48_000)
    ai.speaker.open("elsewhere")
    try:
        first, echo = brom.listen(hands_free=True), speak("Tomorrow.")
        turn = brom.say("One, two, three, four, five, six, " + "tomorrow, " * 8 + "and that is all.")
        pump(ai, lambda: "tomorrow" in turn.reply)
        usual = brom.voice.gains
        play(echo)
        pump(ai, lambda: brom.voice.gains < usual)
        assert not (finish(ai, turn).cancelled or first.heard)
    finally:
        ai.speaker.open()


def test_hands_free_the_player_interrupts_by_speaking_but_not_by_humming(ai, room, brom, speak):
    room.add_room("headphones", 48_000)
    ai.speaker.open("headphones")
    try:
        first, line = brom.listen(hands_free=True), speak("Stop counting and open the door.")
        counting = brom.say(COUNT + " " + COUNT)
        pump(ai, lambda: "four" in counting.reply)
        usual = brom.voice.gains
        play(speak("Uh huh."))
        pump(ai, lambda: brom.voice.gains < usual)
        pump(ai, lambda: "twelve" in counting.reply or counting.done)
        assert not (counting.done or first.heard)
        assert brom.voice.gains == usual
        play(line)
        assert finish(ai, counting).cancelled
        assert brom.voice.gains == usual
        pump(ai, lambda: first.timings.get("transcript_ms") or first.done)
        assert words(first.heard).endswith("and open the door")
    finally:
        ai.speaker.open()


def test_hands_free_a_pause_for_thought_loses_nothing(ai, brom, speak):
    lines, heard = (speak("Seven horses ran across the field."), speak("The bridge fell down.")), record(brom, "heard")
    brom.filter(lambda _: None)  # The reply never reaches the player, however fast this machine is.
    ai.budget_ms = 0.5
    first = brom.listen(hands_free=True)
    pump_for(ai, 0.5)
    play(lines[0])
    pump(ai, lambda: first.timings.get("transcript_ms"))
    play(lines[1])
    pump(ai, lambda: any(event.final and event.turn is not first for event in heard))
    assert first.cancelled
    assert words(heard[-1].text) == "seven horses ran across the field the bridge fell down"


def test_with_the_key_held_over_its_voice_it_hears_nothing(ai, brom):
    ai.microphone.open()
    counting = brom.say(COUNT)
    pump(ai, lambda: "six" in counting.reply)
    brom.listen()
    pump_for(ai, 0.6)
    turn = finish(ai, brom.stop_listening())
    assert (counting.cancelled, turn.heard, turn.reply) == (True, "", "")


def test_without_speakers_or_the_voice_the_text_still_arrives(ai, brom, tmp_path):
    errors = record(ai, "error")
    ai.speaker.open("Gramophone")
    assert finish(ai, brom.say("Good morning. Come in.")).reply == "Good morning. Come in."
    assert [type(event.error) for event in errors] == [ep.SpeakerError]
    assert "'Gramophone' was not found" in errors[0].text
    ai.speaker.open()

    brom.voice.model = tmp_path / "missing.onnx"
    turn = finish(ai, brom.say("Good morning. Come in."))
    assert (turn.reply, turn.error) == ("Good morning. Come in.", None)
    assert "missing.onnx does not exist" in errors[-1].text
    brom._context.channel.tts.close()


def test_a_line_goes_on_when_the_system_drops_its_device_for_headphones(ai, brom, room):
    room.add_room("headphones", 48_000)
    errors = record(ai, "error")
    with Tape("headphones") as tape:
        turn = brom.say("Good evening to you, my friend, and take the bridge if the river is high.")
        pump(ai, lambda: "evening" in turn.reply)
        room.control("set-default-sink", "headphones")
        sound = psutil.Process(ai._audio.process.pid)
        streams = json.loads(room.control("--format=json", "list", "sink-inputs"))
        (ours,) = (one for one in streams if one["properties"]["application.process.id"] == str(sound.pid))
        room.kill_stream(ours["index"])
        finish(ai, turn)
        pump_for(ai, 2)
    room.control("set-default-sink", "room")
    assert (hear(ai, ep.Audio(tape.samples, tape.RATE)).endswith("the river is high"), errors) == (True, [])


def test_figures_and_noises_are_read_as_a_person_would(ai, brom):
    text = "Hmph. Henry VIII paid $500 at 8:00, so wait 2-3 days. 🙂"
    outputs = brom._context.channel.tts.evaluate(text=text, options=ep.TtsOptions(variation=0))
    assert "".join(word.text for word in outputs["words"]) == text
    heard = words(read_aloud(ai._npc_manager._services.asr.evaluate(audio=outputs["audio"])["text"]))
    assert heard.endswith("henry the eighth paid five hundred dollars at eight o'clock so wait two to three days")
