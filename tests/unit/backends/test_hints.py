from engine_plugin.backends.whisper import hints


def test_only_hotwords_that_were_nearly_said_are_tried():
    terms = "Brom, password, Kayleth, silver heron."
    assert hints.nearly_said("What is the past word, Caleb?", terms) == "password, Kayleth."
    assert hints.nearly_said("A silver heron came from the east.", terms) == hints.nearly_said("", terms) == ""
