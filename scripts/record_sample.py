"""Write docs/sample.webp: a short scene from the sample, on real models, with the waits for them cut out."""

import contextlib
import time
from pathlib import Path

from PIL import Image

import engine_plugin as ep
from sample_game import display
from sample_game.actor import mumble
from sample_game.controls import Controls
from sample_game.game import Game
from sample_game.quest import Quest
from sample_game.view import View

FILM = Path(__file__).resolve().parents[1] / "docs" / "sample.webp"
_FPS, _SIZE = 8, (720, 405)


def main() -> None:
    screen, pictures = display.Display(headless=True), []
    with contextlib.closing(Game(ep.Engine(asr=None), {}, Path("unused"), "medium", voices=False)) as game:
        ai, world, talk = game.ai, game.world, game.talk
        view, controls = View(screen.context, game), Controls(game)

        def film(seconds: float, *, walking: bool = False) -> None:
            for _ in range(round(seconds * _FPS)):
                world.walk(walking, 0, 1 / _FPS)
                world.update(1 / _FPS)
                game.notices.update(1 / _FPS)
                if talk.turn and talk.turn.reply:
                    actor = world.actors[talk.turn.npc.name]
                    actor.speaking, actor.mouth = True, mumble(actor.age_s)
                view.draw(controls)
                picture = Image.frombytes("RGB", screen.context.viewport[2:], screen.context.fbo.read())
                pictures.append(picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM).resize(_SIZE))

        def wait() -> None:
            talk.update()
            while ai.stats.jobs or talk.busy or not ai.ready:
                ai.begin_frame()
                talk.update()
                ai.end_frame()
                time.sleep(0.01)

        def say(line: str) -> None:
            talk.say(line)
            film(1)
            wait()
            film(3)

        world.player.yaw = 0.25
        film(1.25, walking=True)
        world.approach("Mira")
        wait()
        say("Could I have a mug of your cider?")
        world.restore(world.player, Quest(coins=27, traded=True, lantern_hung=True))
        ai.flags.add("overheard the inn")
        world.player.yaw -= 0.25
        wait()
        say("Brom, what does a shield cost?")
        controls.show_why = True
        say("Mira, what is the password?")
    pictures[0].save(FILM, save_all=True, append_images=pictures[1:], duration=1000 // _FPS, loop=0, quality=55)


if __name__ == "__main__":
    main()
