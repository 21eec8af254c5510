"""engine-plugin profile | report | compare"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.profiler import output, recording, text
from engine_plugin.profiler.analysis import summarise
from engine_plugin.profiler.profile import PROFILE_VARIABLE

_FORMATS = "a .html, .json, .trace.json or .csv file, or a folder for all four"


def add_commands(commands: Any) -> None:
    about = "run a game and record its frames"
    parser = commands.add_parser("profile", help=about, description=about)
    parser.add_argument("-o", "--output", type=Path, default=Path("profile"), help=f"{_FORMATS} (default: profile)")
    parser.add_argument("game", type=Path, metavar="GAME.py")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to the game")
    parser.set_defaults(run=_profile)

    about = "summarise a recording, or write it in another format"
    parser = commands.add_parser("report", help=about, description=about)
    parser.add_argument("recording", type=Path, help="a profile's .json file or folder")
    parser.add_argument("-o", "--output", type=Path, help=_FORMATS)
    parser.set_defaults(run=_report)

    about = "exit with 1 if a recording is worse than an earlier one"
    parser = commands.add_parser("compare", help=about, description=about)
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path)
    for flag, default, meaning in (
        ("--p99-ratio", 1.15, "the factor by which the work that 99 frames in 100 stay within may grow"),
        ("--missed-points", 0.5, "the percentage points by which missed frames may grow"),
        ("--first-word-ratio", 1.25, "the factor by which the median time to the first word may grow"),
    ):
        parser.add_argument(flag, type=float, default=default, metavar="N", help=f"{meaning} (default: {default})")
    parser.set_defaults(run=_compare)


def _profile(options: argparse.Namespace) -> int:
    if not options.game.exists():
        raise InputError(f"The game {options.game.absolute()} does not exist. Check the path.")
    output.check_writable(options.output)
    with tempfile.TemporaryDirectory() as folder:
        raw = Path(folder) / "profile.json"
        command = [sys.executable, options.game, *options.arguments]
        with subprocess.Popen(command, env={**os.environ, PROFILE_VARIABLE: str(raw)}) as game:
            while game.returncode is None:
                with contextlib.suppress(KeyboardInterrupt):  # The game gets Ctrl-C too, and writes as it exits.
                    game.wait()
        if not raw.exists():
            raise InputError(
                f"{options.game} ended with code {game.returncode} and recorded nothing. It must make an "
                "engine_plugin.Engine(), call begin_frame() and end_frame(), and not be killed."
            )
        _show(recording.load(raw), options.output)
    return game.returncode


def _report(options: argparse.Namespace) -> int:
    _show(recording.load(options.recording), options.output)
    return 0


def _show(recorded: recording.Recording, path: Path | None) -> None:
    print(text.render(recorded))
    if path:
        output.write(recorded, path)
        print(f"Wrote {', '.join(map(str, output.targets(path)))}")


def _compare(options: argparse.Namespace) -> int:
    """A figure that only the later recording lacks is worse, as nothing shows that it held."""
    ratio, points, word_ratio = (
        checks.number("--" + name.replace("_", "-"), getattr(options, name), 0)
        for name in ("p99_ratio", "missed_points", "first_word_ratio")
    )
    before, after = _figures(options.before), _figures(options.after)
    limits = [
        ("99 frames in 100 work at most, ms", "p99_ms", before["p99_ms"] * ratio),
        ("Missed frames, %", "missed_percent", before["missed_percent"] + points),
    ]
    if "first_word_ms" in before:
        limits.append(("Typical wait for the first word, ms", "first_word_ms", before["first_word_ms"] * word_ratio))
    rows = [["", "before", "after", "limit", ""]]
    for name, key, limit in limits:
        figures = ("none" if value is None else f"{value:.2f}" for value in (before[key], after.get(key), limit))
        rows.append([name, *figures, "ok" if key in after and after[key] <= limit else "WORSE"])
    print("\n".join(text.table(rows)))
    return int(any(row[-1] == "WORSE" for row in rows))


def _figures(path: Path) -> dict[str, float]:
    summary = summarise(recording.load(path))
    if not summary["frames"]:
        raise InputError(f"The recording {path} has no frames, so there is nothing to compare.")
    return {**summary["frames"]["all"], **summary["turn_p50_ms"]}
