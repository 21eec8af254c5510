"""engine-plugin test FILE..."""

import argparse
import textwrap
from typing import Any

from engine_plugin.cli.scenarios.file import read_scenario
from engine_plugin.cli.scenarios.playing import ScenarioPlayer
from engine_plugin.engine import Engine


def add_commands(commands: Any) -> None:
    about = "play scenario files on real models, and exit with 1 if a character does not do as expected"
    parser = commands.add_parser("test", help=about, description=f"{about}.")
    parser.add_argument("files", metavar="FILE", nargs="+", help="a scenario's TOML file")
    parser.add_argument("--gpt", default="auto", help="a language model's name, GUID or path")
    parser.add_argument("--prompts", action="store_true", help="for a miss, also show what the model was given")
    parser.set_defaults(run=_test)


def _test(options: argparse.Namespace) -> int:
    scenarios = [read_scenario(file) for file in options.files]
    steps = missed = 0
    with Engine(asr=None, gpt=options.gpt) as ai:
        player = ScenarioPlayer(ai)
        for scenario in scenarios:
            print(scenario.path)
            for outcome in player.play(scenario):
                step, turns = outcome.step, outcome.turns
                if step.scene:
                    print(f"  {step.scene}")
                lines = [f"You: {step.say}"] if step.say else []
                lines += [f"{turn.npc.name}: {turn.reply}" for turn in turns if turn.reply]
                lines += [f"Step {outcome.number}: {miss}" for miss in outcome.misses]
                for turn in turns if outcome.misses else ():
                    why = str(turn.why) if options.prompts else "\n".join(turn.why.lines())
                    lines.append(textwrap.indent(why, "| "))
                if lines:
                    mark = "MISS" if outcome.misses else "ok" if step.expects else ""
                    print(f"    {mark:5}{textwrap.indent(chr(10).join(lines), ' ' * 9).lstrip()}", flush=True)
                steps, missed = steps + (step.expects or bool(outcome.misses)), missed + bool(outcome.misses)
    print(f"{steps - missed} of {steps} steps went as expected.")
    return int(missed > 0)
