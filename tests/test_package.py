import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from support import ASR, GPT, python

ROOT = Path(__file__).parent.parent


def test_the_wheel_carries_the_cards_shaders_assets_and_report(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    script = """
import engine_plugin as ep, sample_game
ep.Engine().profile("p.html").stop()
data = sample_game.read("shaders/scene.vert") and sample_game.read("assets/village.toml")
print(ep.__file__, len(ep.Engine().models()), bool(data))
"""
    done = python("-c", script, cwd=tmp_path / "site")
    cards = len(list((ROOT / "models").glob("*.toml")))
    assert done.stdout.split() == [str(tmp_path / "site/engine_plugin/__init__.py"), str(cards), "True"], done.stderr


def test_the_pygame_example_holds_a_conversation(display):
    """The small models stand in for "auto", and the first answer closes the window."""
    script = f"""
import functools, runpy, pygame, engine_plugin as ep
ep.Engine = functools.partial(ep.Engine, asr="{ASR}", gpt="{GPT}")
make = ep.Engine.func.npc
def npc(*arguments, **named):
    made = make(*arguments, **named)
    made.on("done", lambda event: print(bool(event.text)) or pygame.event.post(pygame.event.Event(pygame.QUIT)))
    return made
ep.Engine.func.npc = npc
runpy.run_path("examples/pygame_game.py")
"""
    done = python("-c", script, cwd=ROOT)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "True"), done.stderr
