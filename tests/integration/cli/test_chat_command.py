import re

from samples import FILE, LORE
from support import GPT, command


def test_chat_answers_each_line_and_shows_actions(tmp_path):
    (tmp_path / "лор.md").write_text(LORE, "utf-8")
    (file := tmp_path / "zoë.toml").write_text(FILE, "utf-8")
    done = command("chat", file, "--gpt", GPT, input="Who are you?\n/flag trusted\nBake me a cake.\n")
    assert done.returncode == 0, done.stderr
    first, second = done.stdout.splitlines()
    assert re.match(r"Zoë: \W*\w", first)
    assert "[bake]" not in first
    assert second.startswith("Zoë: [bake] ")
    assert "Flags: trusted" in done.stderr
    assert "| Call: bake()" in done.stderr


SCENARIO = """characters = ["zoë.toml"]
[[step]]
scene = "Baking"
say = "Bake me a cake."
calls = ["bake"]
[[step]]
scene = "A new game, with a miss"
state = { mood = "cross" }
save_and_load = true
say = "Bake me a cake."
calls = []
"""


def test_a_scenarios_miss_prints_its_why_and_fails_the_run(tmp_path):
    (tmp_path / "лор.md").write_text(LORE, "utf-8")
    (tmp_path / "zoë.toml").write_text(FILE, "utf-8")
    (file := tmp_path / "scenario.toml").write_text(SCENARIO, "utf-8")
    done = command("test", file, "--gpt", GPT)
    assert done.returncode == 1, done.stderr
    for text in "Step 2: The calls should have been none, but were bake()", "| State: mood = cross", "1 of 2 steps":
        assert text in done.stdout
