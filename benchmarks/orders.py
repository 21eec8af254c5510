"""Makes a speech folder from the coffee orders that people wrote, read aloud by a voice, as no one recorded them.

python -m benchmarks.orders LINES_FOLDER NEW_FOLDER
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import soundfile

import engine_plugin as ep
from benchmarks.lines import coffee
from benchmarks.lines.cases import ONE_DRINK

_COUNT = 20


def main(lines: Path, folder: Path) -> None:
    orders = (case.line for case in coffee.cases(lines, "unseen") if case.kind == ONE_DRINK)
    folder.mkdir(parents=True)
    with ep.Engine() as ai, (folder / "transcripts.tsv").open("w", encoding="utf-8") as index:
        voice = ai.create("tts", "en_US-ljspeech-medium")
        for number, line in enumerate(itertools.islice(orders, _COUNT)):
            audio = voice.evaluate(text=line, options=ep.TtsOptions(variation=0))["audio"]
            soundfile.write(folder / f"{number}.wav", np.pad(audio.samples, audio.rate // 3), audio.rate)
            print(f"{number}.wav\t{line}", file=index)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) == 3 else sys.exit(__doc__)
