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
