"""How clearly a voice speaks with our phonemiser and with eSpeak, by the word errors of a transcript of its speech.

python -m benchmarks.voices SPEECH_FOLDER [--voice NAME] [--lines N]
"""

import argparse
import json
from pathlib import Path

import jiwer
import numpy as np
import soxr

import engine_plugin as ep
from benchmarks import clips, contenders
from engine_plugin.backends.piper.espeak import EspeakPhonemiser
from engine_plugin.backends.piper.reading import read_aloud
from engine_plugin.backends.piper.voice import VoiceModel
from engine_plugin.backends.whisper.recogniser import Recogniser
from engine_plugin.core import mentions
from engine_plugin.models.download import pull
from engine_plugin.models.repository import Repository


def _plain(text: str) -> str:
    return " ".join(mentions.words(read_aloud(text)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speech", type=Path, help="only the text of its transcripts.tsv is used")
    parser.add_argument("--voice", default=contenders.VOICE)
    parser.add_argument("--lines", type=int)
    options = parser.parse_args()
    lines = [line.capitalize().rstrip(".") + "." for line in clips.transcripts(options.speech).values()][
        : options.lines
    ]
    repository = Repository()
    path, asr = (pull(repository, repository.find(one), lambda *_: None) for one in (options.voice, contenders.ASR))
    voice, whisper = VoiceModel(path, 2), Recogniser(asr, 2)
    espeak = EspeakPhonemiser(json.loads(Path(f"{path}.json").read_bytes()))
    for name, phonemise in (("ours", voice.phonemes), ("eSpeak", espeak.__call__)):
        heard = []
        for line in lines:
            samples, _ = voice.speak(phonemise(line), ep.TtsOptions(variation=0))
            sound = np.pad(soxr.resample(samples, voice.rate, 16_000), (4000, 0))
            heard.append(_plain(whisper.decode(whisper.encode(sound, 3), len(sound) / 16_000, ep.AsrOptions()).text))
        score = jiwer.process_words(list(map(_plain, lines)), heard)
        print(f"{name}: {score.wer:.1%} of {sum(map(len, score.references))} words wrong", flush=True)


if __name__ == "__main__":
    main()
