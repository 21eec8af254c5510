import json
import os
import shutil
import subprocess
import sys
import uuid

import gguf
import pytest
from hub import Hub
from support import ASR, GPT, command, eventually, finish, gone, greedy, pump, record, words, worker

import engine_plugin as ep
from engine_plugin.models.card import read_card
from engine_plugin.models.choose import ranked
from engine_plugin.models.repository import Repository
from engine_plugin.system.machine import Machine


def card(name="mine", repos=("test/ready",), quality=0):
    head = f'format = 1\nname = "{name}"\nguid = "{uuid.uuid5(uuid.NAMESPACE_DNS, name)}"\nfeature = "gpt"\n'
    sources = "".join(f'[[sources]]\nformat = "gguf"\nrepo = "{repo}"\nfiles = ["m.gguf"]\n' for repo in repos)
    return f'{head}licence = "MIT"\nmemory_mb = 300\nquality = {quality}\n{sources}'


@pytest.fixture
def hub(tmp_path, monkeypatch, weights):
    """An empty cache, a folder of cards at `hub.cards`, and a hub that has one real model."""
    with Hub() as hub:
        hub.files["test/ready/m.gguf"] = weights[GPT].read_bytes()
        hub.cards, hub.cache = tmp_path / "карточки", tmp_path / "кэш 缓存"
        hub.cards.mkdir()
        (hub.cards / "mine.toml").write_text(card(repos=("test/refused", "test/ready")))
        for name, value in (("HF_ENDPOINT", hub.url), ("HF_HOME", tmp_path / "hf"), ("ENGINE_PLUGIN_CACHE", hub.cache)):
            monkeypatch.setenv(name, str(value))
        yield hub
        hub.resume.set()
        hub.shutdown()


@pytest.mark.parametrize(
    ("machine", "vram_mb", "names"),
    [
        (Machine(1, 4_000), None, ["whisper-tiny", "smollm2-135m"]),
        (Machine(2, 24_000), None, ["whisper-base", "smollm2-360m"]),
        (Machine(8, 16_000), None, ["whisper-small", "qwen2.5-1.5b"]),
        (Machine(16, 32_000), None, ["whisper-small", "qwen3-4b"]),
        (Machine(16, 32_000), 800, ["whisper-base", "smollm2-360m"]),
    ],
)
def test_auto_suits_the_machine(machine, vram_mb, names):
    assert [ranked(Repository().cards(feature), machine, vram_mb)[0].name for feature in ("asr", "gpt")] == names


def test_models_are_listed_and_found_by_guid(ai):
    (model,) = ai.models("asr", vram_mb=300)
    assert (model.name, model.needs_download) == (ASR, False)
    assert Repository().find(model.guid.lower().strip("{}")).name == ASR
    assert len({model.guid for model in ai.models()}) == len(ai.models())


def test_a_download_tries_each_source_shows_progress_and_is_never_repeated(hub):
    for launch in ("first", "second"):
        hub.requests.clear()
        with ep.Engine(model_dirs=[hub.cards]) as ai:
            progress = record(ai, "progress")
            assert ai.create("gpt", "mine").evaluate(text="Hi", options=greedy(2))["text"]
        fractions = [event.fraction for event in progress if event.text.startswith("Downloading mine")]
        if launch == "first":
            assert 0 < fractions[0] < fractions[-1] == 1
        else:
            assert fractions == hub.requests == []


def test_auto_falls_back_says_why_and_does_not_ask_again_at_the_next_launch(hub):
    (hub.cards / "best.toml").write_text(card("best", ["test/refused"], quality=99))
    (hub.cards / "mine.toml").write_text(card(quality=98))
    for _ in range(2):
        hub.requests.clear()
        with ep.Engine(model_dirs=[hub.cards]) as ai:
            progress, gpt = record(ai, "progress"), ai.create("gpt")
            ai.wait_ready()
        assert gpt.model == "mine"
        assert all(part in progress[-1].text for part in ("Using mine", "best could not be downloaded"))
    assert hub.requests == []


def test_quitting_during_a_download_leaves_no_model_and_the_next_try_is_whole(hub, weights):
    hub.stall = True
    with ep.Engine(model_dirs=[hub.cards]) as ai:
        process = worker(ai.create("gpt", "mine"))
        assert hub.stalled.wait(60)
    eventually(lambda: gone(process))
    assert "is not downloaded" in command("models", "path", "mine", "--model-dir", hub.cards).stderr

    hub.stall = False
    pulled = command("models", "pull", "mine", "--model-dir", hub.cards)
    assert all(part in pulled.stderr for part in ("Downloading mine", "100%"))
    path = command("models", "path", "mine", "--model-dir", hub.cards).stdout.strip()
    assert os.stat(path).st_size == weights[GPT].stat().st_size  # noqa: PTH116
    assert [item.name for item in (hub.cache / "models").iterdir() if item.is_dir()] == ["mine"]

    os.truncate(path, 1000)
    assert command("models", "path", "mine", "--model-dir", hub.cards).returncode == 2
    assert command("models", "remove", "mine", "--model-dir", hub.cards).stdout == "Removed mine\n"
    assert not (hub.cache / "models" / "mine").exists()


def test_two_programs_download_once(hub):
    hub.stall = True
    pull = [sys.executable, "-m", "engine_plugin.cli", "models", "pull", "mine", "--model-dir", hub.cards]
    with subprocess.Popen(pull) as first:
        assert hub.stalled.wait(60)
        with subprocess.Popen(pull, stderr=subprocess.PIPE, text=True) as second:
            waiting = second.stderr.readline()
            hub.resume.set()
    assert "Waiting for another program" in waiting
    assert (first.returncode, second.returncode) == (0, 0)
    assert hub.requests.count(("GET", "test/ready/m.gguf")) == 1


def test_a_failed_download_gives_the_fix_and_is_tried_again_by_the_next_job(hub):
    model = hub.files.pop("test/ready/m.gguf")
    with ep.Engine(model_dirs=[hub.cards]) as ai:
        gpt = ai.create("gpt", "mine")
        with pytest.raises(ep.ModelError, match=r"test/refused: 403.*test/ready: 403.*models pull mine"):
            ai.wait_ready()
        hub.files["test/ready/m.gguf"] = model
        assert gpt.evaluate(text="Hi", options=greedy(2))["text"]


def test_a_cache_in_format_1_is_found(hub):
    folder = hub.cache / "models" / ASR
    folder.mkdir(parents=True)
    (folder / "model.bin").write_bytes(b"abc")
    stored = {"format": 1, "guid": "{4D180D1F-9267-44A8-A862-5575AB8E93EB}", "entry": ".", "sizes": {"model.bin": 3}}
    (folder / "manifest.json").write_text(json.dumps(stored))
    assert Repository().weights(Repository().find(ASR)) == folder


def test_a_users_own_files_load_by_path(tmp_path, weights, speak):
    folder = shutil.copytree(weights[ASR], tmp_path / "мой whisper 模型")
    file = shutil.copy(weights[GPT], tmp_path / "моя 模型.gguf")
    with ep.Engine(asr=str(folder), gpt=file) as ai:
        turn = finish(ai, ai.npc("Brom", "A blacksmith.").hear(speak("Thank you.")))
    assert (words(turn.heard), bool(turn.reply)) == ("thank you", True)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: None, "does not exist"),
        (lambda data: b"<html>Not found</html>", "is not a GGUF"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:100], "cut short"),
        (
            lambda data: data.replace(gguf.Keys.Tokenizer.CHAT_TEMPLATE.encode(), b"tokenizer.chat_templatX"),
            "no chat template",
        ),
        (lambda data: data.replace(b"{% endfor %}", b"{% endfoo %}"), "does not work"),
    ],
)
def test_a_bad_gguf_is_named_with_its_fault_and_the_game_runs_on(tmp_path, weights, damage, cause):
    if (data := damage(weights[GPT].read_bytes())) is not None:
        (tmp_path / "bad.gguf").write_bytes(data)
    with ep.Engine(asr=None, gpt=tmp_path / "bad.gguf") as ai:
        errors, npc = record(ai, "error"), ai.npc("Brom", "A blacksmith.")
        turn = finish(ai, npc.tell("Hello."))
        pump(ai, lambda: errors)
        assert isinstance(turn.error, ep.ModelError)
        assert [cause in event.text and str(tmp_path / "bad.gguf") in event.text for event in errors] == [True]
        assert not ai.ready
    (tmp_path / "bad.gguf").unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("feature", "model", "cause"),
    [
        ("asr", "whisper-bse", "Did you mean 'whisper-base'"),
        ("asr", GPT, "a model for gpt"),
        ("asr", "./", "no model.bin"),
    ],
)
def test_a_wrong_model_is_explained(own, feature, model, cause):
    own.create(feature, model)
    with pytest.raises(ep.ModelError, match=cause):
        own.wait_ready()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("licence", "license", "Did you mean 'licence'"),
        ("format = 1", "format = 2", "newer release"),
        ('"mine"', '"../mine"', "may hold only"),
        ('"m.gguf"', '"../m.gguf"', "inside its repository"),
        ("memory_mb = 300", "memory_mb = ", "line 6"),
    ],
)
def test_a_bad_card_is_named_with_its_fault(tmp_path, old, new, cause):
    (tmp_path / "mine.toml").write_text(card().replace(old, new))
    with pytest.raises(ep.ModelError, match=f"mine.toml.*{cause}"):
        read_card(tmp_path / "mine.toml")
