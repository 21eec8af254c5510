"""Benchmarks. Run them with nothing else running. They need PulseAudio and the dev extra."""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import accuracy, characters, clips, contenders, costs, games, plot, talk
from engine_plugin import cli

PARTS = "talk", "accuracy", "overhead", "budget", "throughput", "memory", "interruption", "crowd", "hooks"
VOICED = "plugin+voice", "plugin+voice+open", "recipe+voice", "server+voice"
OTHERS = "plugin-graphics", "plugin-compute", "recipe-1", "recipe-1+voice", "server", "plugin+order", "recipe+order"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("speech", type=Path, help="a folder of recordings with a transcripts.tsv (file name, tab, words)")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--games", nargs="+", choices=games.GAMES, default=list(games.GAMES))
    add(
        "--contenders",
        nargs="+",
        choices=("none", "plugin", "recipe", *VOICED, *OTHERS),
        default=["none", "plugin", "recipe", *VOICED],
    )
    add("--repeats", type=int, default=3, help="conversations in each game (default: 3)")
    add("--turns", type=int, default=3, help="lines in each conversation (default: 3)")
    add("--memory-turns", type=int, default=500)
    add("--llama-server", default="llama-server", metavar="PROGRAM", help="conda-forge's llama.cpp has one")
    add("--out", type=Path, default=Path("build/benchmarks"), help="for talk.json and talk.png")
    options = parser.parse_args()
    if not (options.speech / "transcripts.tsv").is_file():
        parser.error(f"{options.speech} has no transcripts.tsv")
    servers = [name for name in options.contenders if name.startswith("server")]
    if "talk" in options.parts and servers and not shutil.which(options.llama_server):
        print(f"{options.llama_server} was not found, so that contender is left out. See --llama-server.")
        options.contenders = [name for name in options.contenders if name not in servers]
    return options


def run(part: str, options: argparse.Namespace) -> Iterator[str]:
    if part == "talk":
        plan = options.contenders, options.games, options.repeats, options.turns
        turns = list(talk.measure(options.speech, *plan, options.llama_server))
        options.out.mkdir(parents=True, exist_ok=True)
        (options.out / "talk.json").write_text(json.dumps(turns))
        yield from talk.report(turns)
        plot.draw(turns, options.out / "talk.png")
    elif part == "accuracy":
        yield from accuracy.report(options.speech)
    elif part == "memory":
        files = map(str, clips.transcripts(options.speech))
        subprocess.check_call([sys.executable, "-m", "benchmarks.memory", str(options.memory_turns), *files])
    elif part in ("interruption", "crowd", "hooks"):
        yield from getattr(characters, part)()
    else:
        yield from getattr(costs, part)()


def main() -> None:
    options = parse()
    if status := cli.main(["models", "pull", contenders.ASR, contenders.GPT, contenders.VOICE]):
        sys.exit(status)
    for part in options.parts:
        for line in run(part, options):
            print(line, flush=True)


if __name__ == "__main__":
    main()
