from engine_plugin.turn.echo import EchoFilter


def test_the_words_being_played_are_echo_unless_the_speech_outlasts_them():
    aloud = EchoFilter()
    for at, word in enumerate(["Sword", " or", " shield?"]):
        aloud.add(10 + at * 0.3, word)
    aloud.until = 11.2
    assert aloud.echoed("or shield.", 10.4, speech_end=11.1)
    assert not aloud.echoed("Shield.", 10.8, speech_end=11.9)
    assert not aloud.echoed("Neither of them.", 10.4, speech_end=11.1)
