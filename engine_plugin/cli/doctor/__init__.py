"""engine-plugin doctor"""

import argparse
import dataclasses
import json
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from engine_plugin.cli.doctor import native, resources, sound
from engine_plugin.cli.doctor.finding import Finding
from engine_plugin.core import checks
from engine_plugin.core.files import absolute

FORMAT = 1

_COLUMNS = 110


def add_commands(commands: Any) -> None:
    about = "check this machine's sound, graphics, runtimes, models and memory"
    parser = commands.add_parser("doctor", help=about, description=f"{about}. Exits with 1 if there is a problem.")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument("--listen", type=float, default=2, metavar="SECONDS", help="0 leaves the microphone closed")
    parser.add_argument("--microphone", metavar="NAME", help="a device other than the default")
    parser.add_argument("--speakers", metavar="NAME", help="a device other than the default")
    parser.add_argument("--model-dir", action="append", type=Path, default=[], metavar="DIR", help="a game's models")
    parser.set_defaults(run=_doctor)


def _doctor(options: argparse.Namespace) -> int:
    seconds = checks.number("--listen", options.listen, 0, 60)
    if seconds and sys.stderr.isatty():
        print("Say something, to test the microphone. Nothing is kept.", file=sys.stderr)
    machine = [resources.system(), resources.packages(), *resources.models(list(map(absolute, options.model_dir)))]
    devices = sound.check(options.microphone, options.speakers, seconds)  # First, while the player is still speaking.
    with ThreadPoolExecutor() as threads:
        findings = [*machine, *threads.map(native.check, native.CHECKS), *devices]
    ok = not any(finding.status == "problem" for finding in findings)
    if options.json:
        print(json.dumps({"format": FORMAT, "ok": ok, "checks": list(map(dataclasses.asdict, findings))}, indent=2))
    else:
        print("\n".join(map(_render, findings)))
    return 0 if ok else 1


def _render(finding: Finding) -> str:
    head = f"{finding.status if finding.status == 'ok' else finding.status.upper():<9}{finding.name:<12}"
    lines = textwrap.wrap(finding.detail, _COLUMNS - len(head), break_long_words=False, break_on_hyphens=False)
    lines += [f"Fix: {finding.fix}"] * bool(finding.fix)  # In one piece, as it may be a command to copy.
    return head + ("\n" + " " * len(head)).join(lines)
