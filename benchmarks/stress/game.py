"""The games that the scenarios start as processes of their own. Each prints a line when it gets somewhere."""

import resource
import sys
import time

import engine_plugin as ep

_UNLIMITED = resource.RLIM_INFINITY


def talk(asr: str, gpt: str, moment: str) -> None:
    """Play until `moment`, a time or "answering", then end as the next line of input says."""
    ai = ep.Engine(mode="compute", asr=asr, gpt=gpt)
    turn, began = ai.npc("Brom", "A blacksmith.").tell("Tell me a very long story."), time.monotonic()
    while not (turn.reply or turn.done if moment == "answering" else time.monotonic() - began > float(moment)):
        ai.begin_frame()
        ai.end_frame()
        time.sleep(1 / 60)
    try:
        print(turn.error, flush=True)
        if input() == "close twice":
            ai.close()
            ai.close()
    except KeyboardInterrupt:
        pass


def fetch(cards: str, room_mb: str = "") -> None:
    """Use a model that needs a download, once for each line of input. Only the first try is short of room."""
    if room_mb:
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(room_mb) << 20, _UNLIMITED))
    with ep.Engine(model_dirs=[cards]) as ai:
        ai.on("progress", lambda event: event.text.startswith("Waiting") and print("waiting", flush=True))
        embed = ai.create("embed", "stress")
        for _ in sys.stdin:
            results: list[ep.Result] = []
            job = embed.submit(results.append, texts=["Hello."])
            while not job.done:
                ai.begin_frame()
                ai.end_frame()
                time.sleep(1 / 60)
            print(results[-1].error or "done", flush=True)
            resource.setrlimit(resource.RLIMIT_FSIZE, (_UNLIMITED, _UNLIMITED))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
