"""Memory added to a game over many turns. Run as a script, so that nothing else is in the process."""

import sys
import time

import psutil


def main(turns: int, clips: list[str]) -> None:
    game = psutil.Process()
    before = game.memory_info().rss
    import engine_plugin as ep

    # The game's process never holds a model, so the small ones give the same figure sooner.
    with ep.Engine(asr="whisper-tiny", gpt="smollm2-135m") as ai:
        npc = ai.npc("Orrin", "A ferryman who says little.")
        for index in range(1, turns + 1):
            turn = npc.tell(f"Who built boat {index}?") if index % 5 else npc.hear(clips[index // 5 % len(clips)])
            while not turn.done:
                ai.begin_frame()
                ai.end_frame()
                time.sleep(1 / 60)
            if turn.error:
                raise turn.error
            if index in (turns // 10, turns // 2, turns):
                added, workers = game.memory_info().rss - before, sum(one.memory_info().rss for one in game.children())
                print(
                    f"After {index} turns: {added / 2**20:.1f} MB added to the game, workers {workers / 2**20:.0f} MB"
                )


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
