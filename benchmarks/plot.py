"""The picture on the performance page."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import games, talk


def draw(turns: Sequence[talk.Turn], path: Path) -> None:
    game = turns[0]["game"]
    figure = Figure(figsize=(10, 4), layout="constrained")
    frames, words = figure.subplots(1, 2)
    own = talk.groups([turn for turn in turns if turn["game"] == game], "contender")
    for index, ((name,), played) in enumerate(own.items()):
        colour = "0.4" if name == "none" else f"C{(index - 1) % 10}"
        work = np.sort(talk.column(played, "work_ms", answering=True))
        frames.semilogy(work, 100 * (1 - np.arange(len(work)) / len(work)), label=name, color=colour)
        if times := talk.first_sounds_ms(played):
            words.plot(np.array(times) / 1000, [name] * len(times), "o", color=colour, alpha=0.5)
            words.plot(np.median(times) / 1000, name, "|", color="black", markersize=24)
    period_ms = 1000 / games.GAMES[game][0]
    frames.axvline(period_ms, color="black", linestyle=":", label="one frame")
    frames.set(xlim=(None, 2.5 * period_ms), xlabel="frame work, ms", ylabel="frames that took longer, %")
    frames.set_title(f"Frames while the character answers ({game} game)")
    figure.legend(loc="outside lower center", ncols=8, frameon=False, fontsize="small")
    words.set(xlim=(0, None), xlabel="seconds (the bar is the median)", title="Key release to first sound")
    words.margins(y=0.2)
    words.invert_yaxis()
    figure.savefig(path, dpi=100)
