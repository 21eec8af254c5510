import functools
import hashlib
import os
import resource
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import gguf
import pytest
from huggingface_hub import hf_hub_url
from support import ASR, GPT, command, eventually, finish, gone, greedy, pump, record, words, worker

import engine_plugin as ep
from benchmarks import random_gguf
from benchmarks.hub import Hub
from engine_plugin.models import download
from engine_plugin.models.repository import Repository


def card(name="mine", repos=("test/ready",), quality=0, pin=None):
    head = f'format = 1\nname = "{name}"\nguid = "{uuid.uuid5(uuid.NAMESPACE_DNS, name)}"\nfeature = "gpt"\n'
    pinned = f'revision = "main"\nsha256."m.gguf" = "{hashlib.sha256(pin).hexdigest()}"\n' if pin else ""
    sources = "".join(f'[[sources]]\nformat = "gguf"\nrepo = "{repo}"\nfiles = ["m.gguf"]\n{pinned}' for repo in repos)
    return f'{head}licence = "MIT"\nmemory_mb = 300\nquality = {quality}\n{sources}'


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The bytes of a language model that loads at once, and writes nonsense."""
    return random_gguf.write(tmp_path_factory.mktemp("tiny") / "m.gguf", random_gguf.TINY).read_bytes()


@pytest.fixture(scope="module")
def real(weights):
    """Found in the usual cache, before `hub` replaces that."""
    return weights[GPT]


@pytest.fixture
def hub(tmp_path, monkeypatch, tiny):
    """An empty cache, a folder of cards at `hub.cards`, and a hub that has one model."""
    with Hub() as hub:
        hub.files["test/ready/m.gguf"] = tiny
        hub.cards, hub.cache = tmp_path / "карточки", tmp_path / "кэш 缓存"
        hub.cards.mkdir()
        (hub.cards / "mine.toml").write_text(card(repos=("test/refused", "test/ready")))
        for name, value in (("HF_ENDPOINT", hub.url), ("HF_HOME", tmp_path / "hf"), ("ENGINE_PLUGIN_CACHE", hub.cache)):
            monkeypatch.setenv(name, str(value))
        yield hub
        hub.resume.set()
        hub.shutdown()


def test_a_download_tries_each_source_shows_progress_and_is_never_repeated(hub):
    for launch in ("first", "second"):
        hub.requests.clear()
        with ep.Engine(model_dirs=[hub.cards]) as ai:
            progress = record(ai, "progress")
            assert ai.create("gpt", "mine").evaluate(text="Hi", options=greedy(2))["text"]
        fractions = [event.fraction for event in progress if event.text.startswith("Downloading mine")]
        if launch == "first":
            assert 0 < fractions[0] <= fractions[-1] == 1
        else:
            assert fractions == hub.requests == []


def test_auto_takes_only_pinned_models_falls_back_says_why_and_does_not_ask_again_at_the_next_launch(hub, tiny):
    (hub.cards / "loose.toml").write_text(card("loose", quality=100))
    (hub.cards / "best.toml").write_text(card("best", ["test/refused"], quality=99, pin=tiny))
    (hub.cards / "mine.toml").write_text(card(quality=98, pin=tiny))
    for _ in range(2):
        hub.requests.clear()
        with ep.Engine(model_dirs=[hub.cards]) as ai:
            progress, gpt = record(ai, "progress"), ai.create("gpt")
            ai.wait_ready()
        assert gpt.model == "mine"
        assert all(part in progress[-1].text for part in ("Using mine", "best could not be downloaded"))
    assert hub.requests == []


def test_quitting_during_a_download_leaves_no_model_and_the_next_try_is_whole(hub, real):
    hub.files["test/ready/m.gguf"] = real.read_bytes()  # Large enough to get a progress bar.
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
    assert Path(path).stat().st_size == real.stat().st_size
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
        with pytest.raises(ep.ModelError, match=r"test/refused: .*403.*test/ready: .*403.*models pull mine"):
            ai.wait_ready()
        hub.files["test/ready/m.gguf"] = model
        assert gpt.evaluate(text="Hi", options=greedy(2))["text"]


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
def test_a_bad_gguf_is_named_with_its_fault_and_the_game_runs_on(tmp_path, tiny, damage, cause):
    if (data := damage(tiny)) is not None:
        (tmp_path / "bad.gguf").write_bytes(data)
    with ep.Engine(asr=None, gpt=tmp_path / "bad.gguf") as ai:
        errors, npc = record(ai, "error"), ai.npc("Brom", "A blacksmith.")
        turn = finish(ai, npc.tell("Hello."))
        pump(ai, lambda: errors)
        assert isinstance(turn.error, ep.ModelError)
        assert [cause in event.text and str(tmp_path / "bad.gguf") in event.text for event in errors] == [True]
        assert not ai.ready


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


def test_a_load_failure_is_told_once_for_each_instance_and_again_after_it_has_worked(tmp_path, weights):
    folder = tmp_path / "embedder"
    with ep.Engine() as ai:
        errors, embed = record(ai, "error"), ai.create("embed", folder / weights["minilm"].name)
        for _ in range(2):
            with pytest.raises(ep.ModelError):
                embed.evaluate(texts=["a"])
        shutil.copytree(weights["minilm"].parent, folder)
        assert embed.evaluate(texts=["a"])["tokens"] == 3
        shutil.rmtree(folder)
        worker(embed).kill()
        pump(ai, lambda: embed._runner.error)
    assert [type(event.error) for event in errors] == [ep.ModelError, ep.WorkerError, ep.ModelError]


def test_an_exported_card_runs_offline_with_its_settings_under_the_callers(hub, tmp_path, real):
    hub.files["test/ready/m.gguf"] = real.read_bytes()
    settings = "[settings]\ncontext_tokens = 128\ntemplate = '{{ messages[-1].content }}'\n"
    (hub.cards / "mine.toml").write_text(card() + settings)
    assert not command("models", "export", "mine", "--model-dir", hub.cards, "--to", tmp_path / "ship").returncode
    shutil.rmtree(hub.cache)
    hub.requests.clear()
    with ep.Engine(model_dirs=[tmp_path / "ship"], offline=True) as ai:
        gpt, absent = ai.create("gpt", settings=ep.GptSettings(context_tokens=200), model="mine"), ai.create("embed")
        assert gpt.evaluate(text="Hello", options=greedy(1))["prompt_tokens"] == 1
        with pytest.raises(ep.InputError, match="context holds 200"):
            gpt.evaluate(text="word " * 300)
        with pytest.raises(ep.ModelError, match=r"minilm.*offline switch"):
            absent.evaluate(texts=["a"])
    assert hub.requests == []


@pytest.fixture
def pinned(hub, monkeypatch):
    """Pulls, in this process, a card that is pinned to a revision and to some contents."""
    monkeypatch.setattr("engine_plugin.models.fetch.hf_hub_url", functools.partial(hf_hub_url, endpoint=hub.url))

    def pull(revision, data, progress=lambda *_: None):
        pin = f'revision = "{revision}"\nsha256."m.gguf" = "{hashlib.sha256(data).hexdigest()}"\n'
        (hub.cards / "mine.toml").write_text(card() + pin)
        repository = Repository([hub.cards])
        return download.pull(repository, repository.find("mine"), progress)

    return pull


def stored(hub):
    return [path.name for path in sorted(hub.cache.rglob("*")) if path.is_file() and path.suffix != ".lock"]


def test_a_pin_is_kept_to_and_a_failed_update_loses_nothing(hub, pinned):
    hub.files |= {"test/ready/v1/m.gguf": b"first", "test/ready/v2/m.gguf": b"wrong"}
    assert pinned("v1", b"first").read_bytes() == b"first"
    with pytest.raises(ep.ModelError, match=r"m\.gguf is damaged or has changed"):
        pinned("v2", b"later")
    hub.files = {"test/ready/v2/m.gguf": b"later"}
    assert pinned("v1", b"first").read_bytes() == b"first"
    assert pinned("v2", b"later").read_bytes() == b"later"
    assert stored(hub) == ["m.gguf", "manifest.json"]


@pytest.mark.parametrize("changes", [False, True])
def test_a_broken_download_goes_on_from_where_it_stopped_unless_the_file_has_changed(hub, pinned, changes):
    data, fractions = bytes(range(256)) * 8192, []
    hub.files["test/ready/v1/m.gguf"], hub.cut = data[::-1] if changes else data, True
    with pytest.raises(ep.ModelError, match="Check the connection"):
        pinned("v1", data)
    hub.files["test/ready/v1/m.gguf"], hub.cut, hub.sent = data, False, 0
    assert pinned("v1", data, lambda _, fraction: fractions.append(fraction)).read_bytes() == data
    assert (hub.sent, stored(hub)) == (len(data) // (1 if changes else 2), ["m.gguf", "manifest.json"])
    assert fractions == [eighths / 8 for eighths in range(1 if changes else 5, 9)]


def test_a_model_that_was_downloaded_before_its_card_was_pinned_is_kept(hub, pinned, tiny):
    assert not command("models", "pull", "mine", "--model-dir", hub.cards).returncode
    hub.files.clear()
    assert pinned("v1", tiny).read_bytes() == tiny


def test_a_full_disk_is_named_and_leaves_nothing(hub):
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1 << 18, 1 << 18))
    done = command("models", "pull", "mine", "--model-dir", hub.cards, preexec_fn=limit)
    assert (done.returncode, stored(hub)) == (2, [])
    assert "Free some space" in done.stderr
