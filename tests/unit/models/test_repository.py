"""Cards, folders and queries. Nothing here loads a model."""

import codecs
import contextlib
import json
import shutil
import unicodedata
import uuid

import jinja2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ASR, GPT, STORED

import engine_plugin as ep
from benchmarks import random_gguf
from engine_plugin.backends.llama.prompt import ChatTemplate
from engine_plugin.cli import main
from engine_plugin.core.text_files import parse_toml
from engine_plugin.models.card import from_table, read_card
from engine_plugin.models.choose import choose, ranked
from engine_plugin.models.repository import Repository
from engine_plugin.system.machine import Machine

GUID = "{0B5F1C0E-6A53-4D0B-9E7C-2F4B8A1D3C77}"
CARD = f"""format = 1
name = "Café"
guid = "{GUID}"
feature = "gpt"
licence = "MIT"
memory_mb = 300
languages = ["fr"]
weights = "poids/é.gguf"
url = "https://example.com/v1"

[request_body]
model = "café"

[settings]
kv_type = "q8_0"
lora = "accents/nord.gguf"

[[sources]]
format = "gguf"
repo = "test/ready"
files = ["m.gguf"]
sha256 = {{ "m.gguf" = "{"0" * 64}" }}
"""


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Empty, and never filled from the network."""
    monkeypatch.setenv("ENGINE_PLUGIN_CACHE", str(folder := tmp_path_factory.mktemp("кэш")))
    monkeypatch.setenv("ENGINE_PLUGIN_OFFLINE", "1")
    return folder / "models"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return root


def models(capsys, *arguments):
    status = main(["models", *map(str, arguments)])
    printed = capsys.readouterr()
    return printed.err if status else printed.out


def chosen(repository, model, cores=2):
    return choose(repository, "gpt", model, Machine(cores, 16_000), None, lambda *_: None)


def test_a_query_says_what_fits_where_and_in_which_language(tmp_path):
    with ep.Engine(model_dirs=[write(tmp_path, {"mine.toml": CARD})]) as ai:
        local, cloud = ai.models(model=GUID.lower())
        assert (local.locations, local.vram_mb, local.needs_download) == (("cpu", "cuda", "vulkan", "metal"), 300, True)
        assert (cloud.locations, cloud.url, cloud.request_body) == (
            ("cloud",),
            "https://example.com/v1",
            {"model": "café"},
        )
        assert ai.models(model="café", vram_mb=299) == ai.models(location="cloud") == [cloud]
        assert [one.name for one in ai.models("gpt", vram_mb=400, location="cpu")] == ["Café", GPT]
        assert [one.name for one in ai.models(language="fr", vram_mb=300, location="cuda")] == [ASR, "Café"]
        assert [one.name for one in ai.models(language="fr_FR", vram_mb=300, location="gpu")] == [ASR, "Café"]
        assert ai.models("tts", location="cuda:0") == [] != ai.models("tts", language="EN-us")
        assert {one.locations for one in ai.models("tts")} == {("cpu",)}
        with pytest.raises(ep.ModelError, match="Did you mean 'Café'"):
            ai.models(model="Cafe")
        assert not ai._runtime.workers


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + CARD.encode(),
        CARD.replace("\n", "\r\n\r\n").encode(),
        CARD.replace("\n", "\r\n").encode("utf-16"),
        unicodedata.normalize("NFD", CARD).encode(),
    ],
    ids=["BOM", "CRLF", "UTF-16", "decomposed"],
)
def test_a_card_reads_the_same_from_any_editor(tmp_path, data):
    (tmp_path / "other.toml").write_bytes(data)
    assert read_card(tmp_path / "other.toml") == read_card(write(tmp_path, {"plain.toml": CARD}) / "plain.toml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("licence", "license", "Did you mean 'licence'"),
        ("format = 1", "format = 2\nnovel = 1", "newer release"),
        ("memory_mb = 300", "memory_mb = ", "line 6"),
        ('"Café"', '"../mine"', "may hold only"),
        ('"Café"', '"nul"', "reserved"),
        ('["m.gguf"]', '["../m.gguf"]', "inside its repository"),
        ('["m.gguf"]', '["m.gguf", "a/manifest.json"]', "name of its own"),
        ("poids/é.gguf", "/é.gguf", "inside its repository or folder"),
        ("poids/é.gguf", "C:é.gguf", "inside its repository or folder"),
        ("accents/", ".. /", "inside its repository or folder"),
        ("test/ready", "../ready", "owner/name"),
        ("memory_mb = 300", "", "memory_mb is missing"),
        ('"gpt"', '"gtp"', "'feature'.*Did you mean 'gpt'"),
        ("repo =", "rep =", r"'sources\[0\].rep'.*Did you mean 'repo'"),
        ("kv_type", "kvtype", "Did you mean 'kv_type'"),
        ("0000", "", "64 hexadecimal"),
        ("https://", "https://me:key@", "no user name or password"),
        ("q8_0", "q3", "Unknown kv_type"),
    ],
)
def test_a_bad_card_is_named_with_its_fault(tmp_path, old, new, cause):
    with pytest.raises(ep.ModelError, match=f"mine.toml.*{cause}"):
        Repository([write(tmp_path, {"mine.toml": CARD.replace(old, new)})]).cards()


_ANY = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a./\\:é ", max_size=6),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "../a", "lora"]), inner, max_size=2)
    ),
    max_leaves=3,
)


@given(st.data(), _ANY)
def test_any_value_in_a_card_is_refused_or_stays_in_its_folder(tmp_path_factory, data, value):
    table, folder = parse_toml("", CARD), tmp_path_factory.getbasetemp()
    places = [(part, key) for part in (table, table["settings"], table["sources"][0]) for key in part]
    part, key = places[data.draw(st.integers(0, len(places) - 1))]
    part[key] = value
    with contextlib.suppress(ep.InputError):
        card = from_table("The card", table, folder)
        paths = [
            folder / (card.weights or ""),
            folder / card.name,
            *(card.adapters()),
            *map(folder.joinpath, card.sources[0].files if card.sources else ()),
        ]
        assert all(path.resolve().is_relative_to(folder) for path in paths)


def test_a_cards_template_cannot_reach_python():
    with pytest.raises(jinja2.exceptions.SecurityError):
        ChatTemplate("{{ raise_exception.__globals__.time.time() }}", lambda _: [], [], "", "")


def test_a_manifest_cannot_point_outside_its_folder(tmp_path):
    stored = {"format": 1, "guid": Repository().find(GPT).guid, "entry": "m", "sizes": {"m": 1}}
    repository = Repository([write(tmp_path, {f"{GPT}/m": "x", f"{GPT}/manifest.json": stored})])
    assert repository.weights(repository.find(GPT)) == tmp_path / GPT / "m"
    write(tmp_path, {f"{GPT}/manifest.json": stored | {"entry": "../m"}})
    assert repository.weights(repository.find(GPT)) is None


def test_the_first_folder_wins_and_a_card_added_later_is_found(tmp_path):
    write(tmp_path, {"game/a.toml": CARD, "mods/a.toml": CARD.replace("MIT", "GPL"), "mods/._a.toml": "\0"})
    repository = Repository([tmp_path / "game", tmp_path / "mods"])
    assert repository.find(GUID).licence == "MIT"
    cloud = f'format = 1\nname = "{GPT}"\nguid = "{uuid.uuid4()}"\nfeature = "gpt"\nlicence = ""\nurl = "http://a/v1"'
    write(tmp_path, {"mods/b.toml": cloud})
    assert (repository.find(GPT).url, repository.find(GPT).memory_mb) == ("http://a/v1", 350)


@pytest.mark.parametrize(
    ("machine", "vram_mb", "names"),
    [
        (Machine(1, 4_000), None, ["whisper-tiny", "smollm2-135m"]),
        (Machine(2, 4_000), None, ["whisper-base", "smollm2-360m"]),
        (Machine(2, 8_000), None, ["whisper-base", "smollm2-1.7b-q4"]),
        (Machine(8, 16_000), None, ["whisper-small", "qwen2.5-1.5b"]),
        (Machine(16, 32_000), None, ["whisper-small", "qwen3-4b"]),
        (Machine(16, 32_000), 800, ["whisper-base", "smollm2-360m"]),
    ],
)
def test_auto_suits_the_machine(machine, vram_mb, names):
    assert [ranked(Repository().cards(feature), machine, vram_mb)[0].name for feature in ("asr", "gpt")] == names


def test_each_of_our_cards_is_found_by_its_guid_in_any_spelling():
    cards = Repository().cards()
    assert [Repository().find(card.guid.lower().strip("{}")) for card in cards] == cards


def test_each_of_our_cards_has_a_pinned_source():
    assert [card.name for card in Repository().cards() if not any(source.pinned for source in card.sources)] == []


def test_nvigis_folders_are_read_as_they_are(tmp_path):
    first, second, third, fourth = (f"{{{uuid.UUID(int=n)}}}" for n in range(4))
    local = {
        "name": "Town Crier",
        "vram": 3112,
        "n_layers": 33,
        "context_size": 2048,
        "model": {"ext": "gguf", "file": {"command": f"touch {tmp_path}/ran"}},
        "prompt_template": ['<S>{{ 1 + 1 }}"\n', "$system", "<U>", "$user", "<A>", "$assistant"],
        "turn_template": ["\n<U>", "$user", "<A>"],
    }
    cloud = {
        "name": "maker/crier",
        "vram": 0,
        "url": "https://example.com/v1/chat/completions",
        "request_body": {"model": "c"},
    }
    cards = {
        f"gpt.ggml/{first}": local,
        f"gpt.cloud/{first}": cloud,
        f"gpt.ggml/{second}": {"name": "absent", "vram": 1},
        f"asr.ggml/{third}": {"name": "whisper-base", "vram": 500},
        "asr.ggml/{5CAD3A03-1272-4D43-9F3D-655417526170}": {"name": "Whisper Small", "vram": 1344},
        f"tts.asqflow/{fourth}": {"name": "flow", "vram": 1},
    }
    write(tmp_path, {f"nvigi.plugin.{name}/nvigi.model.config.json": card for name, card in cards.items()})
    folder = write(tmp_path / "nvigi.plugin.gpt.ggml" / first, {"a-mmproj.gguf": "GGUF", "crier.gguf": "GGUF"})
    repository = Repository([tmp_path])

    choice = chosen(repository, first)
    assert (choice.name, choice.path, choice.settings.context_tokens) == ("Town Crier", folder / "crier.gguf", 2048)
    template = ChatTemplate(choice.settings.fallback_template, lambda text: [text], [], "", "")
    history = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "two"}]
    assert template.tokens("Shout.", history, "three") == ['<S>{{ 1 + 1 }}"\nShout.<U>one<A>two\n<U>three<A>']
    both = repository.find("maker-crier")
    assert (both.name, both.url, both.request_body) == ("Town Crier", cloud["url"], {"model": "c"})
    assert repository.find(third).name == "whisper-base"
    assert repository.find("5cad3a03-1272-4d43-9f3d-655417526170").name == "whisper-small"
    with pytest.raises(ep.ModelError, match="only NVIGI has"):
        repository.find(fourth)
    with pytest.raises(ep.ModelError, match=r"no sources to download.*0001}"):
        chosen(repository, "absent")
    assert not (tmp_path / "ran").exists()

    for text, cause in (
        ("{", "not JSON"),
        ("[]", "keys and values"),
        (json.dumps(local | {"weights": "../x"}), "inside"),
    ):
        write(folder, {"nvigi.model.config.json": text})
        with pytest.raises(ep.ModelError, match=f"config.json.*{cause}"):
            repository.cards()


def test_an_export_holds_all_that_its_card_needs_and_auto_makes_do_with_it_offline(tmp_path, capsys):
    card = CARD.replace("languages", "quality = 5\nmin_cores = 64\nlanguages")
    own = write(tmp_path / "own", {"mine.toml": card, "poids/é.gguf": "GGUF", "accents/nord.gguf": "LoRA"})
    with pytest.raises(ep.ModelError, match="offline switch"):
        chosen(Repository(), "auto")
    for _ in range(2):
        assert "Copied Café" in models(capsys, "export", GUID, "--model-dir", own, "--to", tmp_path / "out")
    shipped = (tmp_path / "out").rename(tmp_path / "игра")
    assert [item.name for item in shipped.iterdir()] == ["Café"]
    choice = chosen(Repository([shipped]), "auto")
    assert choice.path == shipped / "Café" / "é.gguf"
    assert choice.settings == ep.GptSettings(kv_type="q8_0", lora=shipped / "Café" / "nord.gguf")
    assert all(part in choice.reason for part in ("heavy for 2 cores", "offline"))

    assert models(capsys, "verify", "--model-dir", shipped) == "Café is intact\n"
    choice.path.write_text("GGUG")
    assert "é.gguf changed" in models(capsys, "verify", "--model-dir", shipped)
    write(own, {"Café/notes.txt": "mine"})
    assert "is in the way" in models(capsys, "export", GUID, "--model-dir", own, "--to", own)
    assert (own / "Café" / "notes.txt").exists()


@pytest.mark.parametrize(
    ("names", "given", "feature"),
    [
        (["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"], "m-00001-of-00002.gguf", "gpt"),
        (["model.bin", "tokenizer.json"], ".", "asr"),
        (["v.onnx", "v.onnx.json"], "v.onnx", "tts"),
        (["model.onnx", "tokenizer.json"], ".", "embed"),
        (["w", "model.onnx", "tokenizer.json"], ".", "embed"),
    ],
)
def test_an_import_is_recognised_listed_and_removed(tmp_path, capsys, cache, names, given, feature):
    for name in names:
        random_gguf.write(tmp_path / name, random_gguf.TINY) if feature == "gpt" else (tmp_path / name).write_text("?")
        if name.endswith(".onnx"):
            graph = onnx.helper.make_graph([], "g", [], [], [onnx.numpy_helper.from_array(np.ones(999), "weights")])
            onnx.save(onnx.helper.make_model(graph), tmp_path / name, save_as_external_data="w" in names, location="w")
    arguments = "import", tmp_path / given, "--name", "mine", "--language", "de"
    assert f"Imported mine for {feature}" in models(capsys, *arguments)
    assert sorted(file.name for file in (cache / "mine").iterdir()) == sorted([*names, "manifest.json"])
    (listed,) = (one for one in json.loads(models(capsys, "list", feature, "--json")) if one["name"] == "mine")
    assert (listed["languages"], listed["needs_download"]) == (["de"], False)
    assert "already named mine" in models(capsys, *arguments)
    assert models(capsys, "remove", listed["guid"]) == "Removed mine\n"
    assert "mine" not in models(capsys, "list")


@pytest.mark.parametrize(
    ("given", "cause"),
    [("absent", "could not be read"), ("notes.txt", "not a model"), ("torn", "could not be imported")],
)
def test_a_bad_import_is_explained_and_leaves_nothing(tmp_path, capsys, cache, given, cause):
    write(tmp_path, {"notes.txt": "Hello", "torn/config.json": "{}", "torn/model.safetensors": "?"})
    assert cause in models(capsys, "import", tmp_path / given, "--pre-tokenizer", "smollm")
    assert not [item for item in cache.glob("*") if item.is_dir()]


@pytest.mark.parametrize("kept", [4, 30, 2000, -100])
def test_an_unfinished_download_is_not_imported(tmp_path, capsys, cache, kept):
    path = random_gguf.write(tmp_path / "cut.gguf", random_gguf.TINY)
    path.write_bytes(path.read_bytes()[:kept])
    assert "cut short or damaged" in models(capsys, "import", path)
    assert not [item for item in cache.glob("*") if item.is_dir()]


def test_an_exported_cloud_card_is_read_back(tmp_path, capsys):
    card = f'format = 1\nname = "far"\nguid = "{GUID}"\nfeature = "gpt"\nlicence = ""\nurl = "https://example.com/v1"'
    models(
        capsys, "export", "far", "--model-dir", write(tmp_path / "own", {"far.toml": card}), "--to", tmp_path / "out"
    )
    assert Repository([tmp_path / "out"]).find("far").url == "https://example.com/v1"


def first_release(folder, kind):
    """A model's folder around a manifest that the first release wrote. Each of its files held the same word."""
    manifest = (STORED / f"manifest-{kind}-1.json").read_text()
    return write(folder, {"manifest.json": manifest} | dict.fromkeys(json.loads(manifest)["sizes"], "test"))


@pytest.mark.parametrize("kind", ["downloaded", "exported"])
def test_a_card_and_its_weights_from_the_first_release_open_whole(tmp_path, capsys, cache, kind):
    folder = first_release((cache if kind == "downloaded" else tmp_path) / "my-model", kind)
    if kind == "downloaded":
        shutil.copy(STORED / "card-1.toml", tmp_path)
    choice = chosen(Repository([tmp_path]), "my-model")
    lora = tmp_path / "mine/accent.gguf" if kind == "downloaded" else folder / "accent.gguf"
    assert (choice.path, choice.settings) == (
        folder / "model-q8_0.gguf",
        ep.GptSettings(context_tokens=2048, lora=lora),
    )
    written = json.loads((STORED / "manifest-exported-1.json").read_bytes())["card"]
    assert json.loads(json.dumps(Repository([tmp_path]).find(GUID).table())) == written
    assert models(capsys, "verify", "--model-dir", tmp_path) == "my-model is intact\n"


def test_a_model_imported_by_the_first_release_opens_whole(capsys, cache):
    folder = first_release(cache / "my-voice", "imported")
    card = Repository().find("{F4F020F1-ED8D-4F91-9064-0FA1AFAD9500}", "tts")
    assert (card.name, card.licence, card.languages, card.memory_mb) == ("my-voice", "MIT", ("de",), 201)
    assert (Repository().weights(card), models(capsys, "verify")) == (folder / "v.onnx", "my-voice is intact\n")


def test_auto_does_not_call_a_model_within_a_budget_that_it_is_over(tmp_path):
    write(tmp_path, {"m.gguf": "?"})
    card = f'format = 1\nname = "a"\nguid = "{uuid.uuid4()}"\nfeature = "gpt"\nlicence = "MIT"\nmemory_mb = 90\n'
    write(tmp_path, {"a.toml": card + 'quality = 1\nweights = "m.gguf"'})
    reasons = [choose(Repository([tmp_path]), "gpt", "auto", Machine(2, 8000), mb, print).reason for mb in (50, 100)]
    assert ["within" in one for one in reasons] == [False, True] and "90 MB is over vram_mb=50" in reasons[0]


def test_an_nvigi_cards_chat_template_is_used(tmp_path):
    config = json.dumps({"name": "Crier", "vram": 900, "chat_template": ["{{ messages", "[-1].content }}"]})
    write(tmp_path, {f"nvigi.plugin.gpt.ggml/{{{uuid.UUID(int=1)}}}/nvigi.model.config.json": config})
    assert Repository([tmp_path]).find("Crier").gpt_settings().template == "{{ messages[-1].content }}"
