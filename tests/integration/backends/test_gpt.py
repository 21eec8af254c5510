import json
import time

import gguf
import numpy as np
import pytest
from support import GPT, STORED, STORY, finish, greedy, pump, pump_for, spin

import engine_plugin as ep
from benchmarks import random_gguf
from engine_plugin.backends.llama import footprint

FRANCE = "What is the capital of France?"
PERSONA = "You are a careful guide to the old city. " * 10


@pytest.fixture(scope="module")
def gpt(shared):
    return shared.create("gpt")


def slices(ai, tmp_path, action):
    """The slices that a profile saw during `action`."""
    with ai.profile(tmp_path / "profile.json") as profile:
        action()
    return json.loads(profile.path.read_text())["slices"]


def test_the_imported_model_makes_sense(gpt):
    assert "Paris" in gpt.evaluate(text=FRANCE, options=greedy(16))["text"]


def test_pieces_stream_and_add_up_to_the_whole(ai, gpt):
    results = []
    job = gpt.submit(results.append, text=STORY, options=greedy(12))
    pump(ai, lambda: job.done)
    assert [result.state for result in results] == [ep.State.PENDING] * 12 + [ep.State.DONE]
    assert "".join(result.outputs["text"] for result in results[:-1]) == results[-1].outputs["text"]


def test_slicing_inside_frames_does_not_change_the_reply(ai, gpt):
    free = gpt.evaluate(text=FRANCE, options=greedy(7, session="free"))["text"]
    ai.mode, results = "graphics", []
    pump_for(ai, 0.1)
    job = gpt.submit(results.append, text=FRANCE, options=greedy(7, session="sliced"))
    pump(ai, lambda: job.done, lambda: spin(0.005))
    assert results[-1].outputs["text"] == free


def test_prompts_and_tokens_are_cut_into_many_slices(ai, gpt, tmp_path):
    def one_batch_and_two_tokens():
        pump_for(ai, 0.1)
        job = gpt.submit(lambda _: None, system="Hi.", text=STORY, options=greedy(3, session="cut"))
        pump(ai, lambda: job.done)

    kinds = slices(ai, tmp_path, one_batch_and_two_tokens)["kind"]
    assert kinds.count("prompt") > 20
    assert kinds.count("token") > 10


def test_a_seed_repeats_and_another_differs(gpt):
    texts = [
        gpt.evaluate(text=STORY, options=ep.GptOptions(max_tokens=16, temperature=2, seed=n)) for n in (1, 1, 1, 2)
    ]
    assert texts[1] == texts[2] != texts[3]


def test_characters_that_span_tokens_arrive_whole(ai, gpt):
    text, results = "🦀뷁𝄞", []
    job = gpt.submit(results.append, text="Hi", options=greedy(30, grammar=f'root ::= "{text}"'))
    pump(ai, lambda: job.done)
    assert results[-1].outputs["tokens"] > len(text)
    assert "".join(result.outputs["text"] for result in results[:-1]) == text


@pytest.mark.parametrize("limit", [1, 2, 4])
def test_a_reply_cut_inside_a_character_leaves_it_out(gpt, limit):
    assert gpt.evaluate(text="Hi", options=greedy(limit, grammar='root ::= "🦀🦀🦀"'))["text"] in ("", "🦀")


@pytest.mark.parametrize(
    ("grammar", "cause"),
    [
        ("root ::= colour", "colour"),
        ('root ::= ("a"', "expecting"),
        ('start ::= "a"', "root"),
        ('root ::= root "a"', "recursion"),
    ],
)
def test_an_invalid_grammar_is_named_and_the_model_runs_on(gpt, grammar, cause):
    pid = gpt.evaluate(text="Hi", options=greedy(1)) and gpt._runner.process.pid
    with pytest.raises(ep.InputError, match=f"(?s)grammar.*{cause}"):
        gpt.evaluate(text="Hi", options=greedy(4, grammar=grammar))
    assert gpt.evaluate(text="Hi", options=greedy(4, grammar='root ::= "yes"'))["text"] == "yes"
    assert gpt._runner.process.pid == pid


def test_a_prompt_too_long_for_the_context_is_refused(gpt):
    with pytest.raises(ep.InputError, match=r"takes \d+ tokens and the context holds 4096"):
        gpt.evaluate(text="word " * 5000)


def test_cancel_lands_inside_a_batch_and_leaves_the_cache_sound(ai, gpt, tmp_path):
    """At this budget a single batch would take minutes, so the next job shows that it was abandoned."""
    expected = gpt.evaluate(system=PERSONA, text=FRANCE, options=greedy(4, session="whole"))["text"]
    ai.fps, ai.budget_ms, results = 60, 0.1, []

    def cancel_early():
        pump_for(ai, 0.1)
        job = gpt.submit(results.append, system=PERSONA, text=FRANCE, options=greedy(4, session="cut short"))
        pump_for(ai, 0.5)
        job.cancel()
        pump_for(ai, 0.6)

    assert 0 < len(slices(ai, tmp_path, cancel_early)["kind"]) < 100
    assert [result.state for result in results] == [ep.State.CANCELLED]
    ai.budget_ms = None
    assert gpt.evaluate(system=PERSONA, text=FRANCE, options=greedy(4, session="cut short"))["text"] == expected


def test_an_urgent_job_overtakes_and_the_other_resumes_unharmed(ai, gpt):
    expected = gpt.evaluate(text=STORY, options=greedy(40, session="slow"))["text"]
    ends = []

    def note(result):
        if result.state.terminal:
            ends.append(result.outputs["text"])

    slow = gpt.submit(note, text=STORY, options=greedy(40, session="slow"), priority=-1)
    pump(ai, lambda: slow.state)
    gpt.submit(note, text=FRANCE, options=greedy(8, session="urgent"), priority=1)
    pump(ai, lambda: slow.done)
    assert "Paris" in ends[0]
    assert ends[1][:80] == expected[:80]


def written(gpt, text=STORY, assistant="", **options):
    options = ep.GptOptions(**{"max_tokens": 6, "temperature": 0, **options})
    return gpt.evaluate(text=text, assistant=assistant, options=options)


def test_each_sampler_can_narrow_a_wild_temperature_to_the_likeliest_token(gpt):
    wide, likeliest = {"temperature": 9, "seed": 1, "top_k": 0, "top_p": 1, "min_p": 0}, written(gpt)["text"]
    assert written(gpt, **wide)["text"] != likeliest
    for narrow in ({"top_k": 1}, {"top_p": 0}, {"min_p": 1}):
        assert written(gpt, **wide | narrow)["text"] == likeliest


def test_each_penalty_breaks_a_loop_that_is_within_its_reach(gpt):
    def loops(**options):
        return written(gpt, "Sing.", "la" + " la" * 12, max_tokens=4, **options)["text"] == " la" * 4

    assert loops()
    assert not any(loops(**{f"{name}_penalty": 9}) for name in ("repeat", "frequency", "presence"))
    assert loops(presence_penalty=9, penalty_tokens=0)


@pytest.mark.parametrize(("stop", "text"), [(["!", "ne tw"], "o"), ("two four", "one two")])
def test_a_stop_string_is_never_shown_and_a_false_start_is_not_lost(ai, gpt, stop, text):
    results = []
    job = gpt.submit(results.append, text="Hi", options=greedy(30, stop=stop, grammar='root ::= "one two"'))
    pump(ai, lambda: job.done)
    assert "".join(result.outputs["text"] for result in results[:-1]) == results[-1].outputs["text"] == text


def test_the_outputs_say_why_a_reply_ended_and_what_was_cached(gpt):
    first, again = (written(gpt, "Hi", max_tokens=2, session="counted") for _ in range(2))
    assert (first["finish_reason"], first["tokens"], first["cached_tokens"]) == ("length", 2, 0)
    assert again["cached_tokens"] == again["prompt_tokens"] - 1
    assert written(gpt, "Hi", grammar='root ::= "a"')["finish_reason"] == "stop"


def test_a_reply_follows_a_json_schema(gpt):
    odd = 'a"\\é\n'
    schema = {
        "$defs": {"a_tag": {"enum": [odd]}},
        "properties": {
            "name": {"type": "string", "minLength": 1, "maxLength": 4},
            "gold": {"type": "integer", "minimum": 708, "exclusiveMaximum": 721},
            "tags": {"items": {"$ref": "#/$defs/a_tag"}, "minItems": 1, "maxItems": 1},
            "sold": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        },
        "required": ["name", "gold", "tags"],
    }
    sword = json.loads(written(gpt, "Describe a sword.", max_tokens=80, json_schema=schema)["text"])
    assert (1 <= len(sword["name"]) <= 4, 708 <= sword["gold"] < 721, sword["tags"]) == (True, True, [odd])
    assert sword.get("sold") in (True, False, None)


def test_a_raving_model_still_writes_a_valid_number_and_stops(gpt):
    schema = {"type": "number", "exclusiveMinimum": 0, "maximum": 0.5}
    for seed in range(3):
        reply = written(gpt, "Hi", max_tokens=20, temperature=5, seed=seed, json_schema=schema)
        assert (0 < json.loads(reply["text"]) <= 0.5, reply["finish_reason"]) == (True, "stop")


def test_a_paced_reply_is_never_early_and_other_jobs_run_between_its_tokens(ai, gpt):
    expected, results, start = written(gpt, max_tokens=4)["text"], [], time.perf_counter()
    job = gpt.submit(results.append, text=STORY, options=greedy(4, tokens_per_s=5))
    pump(ai, lambda: job.done)
    assert time.perf_counter() - start >= 3 / 5
    assert results[-1].outputs["text"] == expected

    slow = gpt.submit(results.append, text=STORY, options=greedy(4, tokens_per_s=0.1), priority=1)
    pump(ai, lambda: slow.state)
    assert written(gpt, "Hi", max_tokens=1)["text"]
    assert slow._request.last is None
    slow.cancel()


def test_a_saved_session_spares_the_prompt_and_a_bad_file_is_named(gpt, tmp_path):
    file = tmp_path / "сеанс 会话.kv"
    first = written(gpt, session="saved", save_session=file)
    again = written(gpt, session="restored", load_session=file)
    assert (again["text"], again["cached_tokens"]) == (first["text"], first["prompt_tokens"] - 1)
    data = file.read_bytes()
    assert data[:8] == b"EPKV\1\0\0\0"
    for damaged, cause in (
        (data[:-1], "cut short"),
        (data[:999] + bytes([data[999] ^ 1]) + data[1000:], "damaged"),
        (b"EPKV\2" + data[5:], "newer release"),
        (b"{}", "not a session file"),
    ):
        file.write_bytes(damaged)
        with pytest.raises(ep.InputError, match=cause):
            written(gpt, load_session=file)
    with pytest.raises(ep.InputError, match="could not be written"):
        written(gpt, max_tokens=0, session="saved", save_session=tmp_path)
    assert list(tmp_path.iterdir()) == [file]
    assert not list(tmp_path.parent.glob(".*partial"))


def test_a_session_that_the_first_release_saved_is_still_used(ai, tmp_path):
    """A session is only valid for one release of llama.cpp, so an upgrade of that needs a new file here."""
    shape = random_gguf.Shape(layers=1, width=64, heads=2, kv_heads=1, feed_forward=64, vocabulary=512)
    with ai.create("gpt", random_gguf.write(tmp_path / "random.gguf", shape)) as tiny:
        fresh = written(tiny, "Hi", session="fresh")
        stored = written(tiny, "Hi", session="stored", load_session=STORED / "session-1.kv")
    assert (fresh["cached_tokens"], stored["cached_tokens"]) == (0, fresh["prompt_tokens"] - 1)
    assert stored["text"] == fresh["text"] != ""


def test_a_chat_remembers_what_was_finished_and_survives_a_save(ai, gpt):
    chat, seen = ep.Chat(gpt, "Be brief."), []
    job = chat.submit(lambda _: seen.append(len(chat.history)), "My name is Zed.", assistant="Hi", options=greedy(2))
    with pytest.raises(ep.InputError, match="still answering"):
        chat.evaluate("Hello?")
    pump(ai, lambda: job.done)
    assert (seen[0], seen[-1]) == (0, 2)
    assert chat.history[1]["content"].startswith("Hi")
    chat.submit(lambda _: None, "Forget that.").cancel()

    other, state = ep.Chat(gpt), json.loads(json.dumps(chat.save()))
    other.load(state)
    for bad, cause in (({"format": 2}, "newer"), ({"history": [1]}, "must be a list"), ({"dropped": 3}, "dropped")):
        with pytest.raises(ep.InputError, match=cause):
            other.load(state | bad)
    assert "Zed" in other.evaluate("What is my name?", assistant="Your name is", options=greedy(3))["text"]
    other.evaluate("Goodbye.", options=greedy(1, history_tokens=32))
    assert (len(other.history), other.save()["dropped"] >= 2) == (6, True)


def write_lora(path, architecture="llama"):
    """Random changes to the last layer of the smallest model."""
    writer, chance = gguf.GGUFWriter(path, architecture), np.random.default_rng(0)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, 8)
    writer.add_tensor("blk.29.attn_output.weight.lora_a", chance.normal(size=(8, 576)).astype(np.float32))
    writer.add_tensor("blk.29.attn_output.weight.lora_b", chance.normal(size=(576, 8)).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_a_lora_changes_the_reply_by_its_scale_and_takes_no_other_models_session(ai, gpt, tmp_path):
    lora, plain = write_lora(tmp_path / "wild.gguf"), written(gpt, save_session=tmp_path / "plain.kv")
    with ai.create("gpt", settings=ep.GptSettings(lora=lora)) as tuned:
        changed = written(tuned, session="new", load_session=tmp_path / "plain.kv")
    assert (changed["text"] != plain["text"], changed["cached_tokens"]) == (True, 0)
    with ai.create("gpt", settings=ep.GptSettings(lora={lora: 1e-6})) as faint:
        assert written(faint)["text"] == plain["text"]
    with ai.create("gpt", settings=ep.GptSettings(lora=write_lora(lora, "gemma"))) as wrong:
        with pytest.raises(ep.ModelError, match=r"wild.gguf is not a LoRA for .*arch"):
            written(wrong)
        pump_for(ai, 0.05)


def test_settings_set_the_context_the_cache_and_the_template(ai, gpt, weights, tmp_path):
    settings = ep.GptSettings(context_tokens=128, kv_type="q8_0", template="{{ messages[-1].content }}")
    with ai.create("gpt", settings=settings) as bare:
        outputs = written(bare, "The capital of France is", session="s", save_session=tmp_path / "small.kv")
        assert (outputs["prompt_tokens"], "Paris" in outputs["text"]) == (5, True)
        with pytest.raises(ep.InputError, match="the context holds 128"):
            written(bare, "word " * 200)
        chat = ep.Chat(bare)
        assert chat.evaluate("word " * 200, options=greedy(1))["prompt_tokens"] < 128
    usual = written(gpt, session="f16", save_session=tmp_path / "usual.kv")
    small, large = (
        (tmp_path / name).stat().st_size / (one["prompt_tokens"] + one["tokens"] - 1)
        for name, one in (("small.kv", outputs), ("usual.kv", usual))
    )
    assert small / large == pytest.approx(34 / 64, abs=0.03)
    needs = [sum(footprint.needs(weights[GPT], one).layers_mb) for one in (None, settings)]
    assert needs[0] - needs[1] == pytest.approx((4096 * large - 128 * small) / 2**20, rel=0.02)


def test_a_small_model_acts_only_on_an_example_or_after_asking(ai):
    brom, sold = ai.npc("Brom", "A gruff blacksmith."), []

    @brom.action("sell me that shield")
    def sell():
        sold.append(True)

    assert finish(ai, brom.tell("Sell me that shield!")).error is None
    assert finish(ai, brom.tell("Could you sell me a shield today?")).why.calls[0].confidence < 0.8
    assert sold == [True]
