from engine_plugin.backends.whisper import hints


def test_only_hotwords_that_were_nearly_said_are_tried():
    terms = "Brom, password, Kayleth, silver heron."
    assert hints.nearly_said("What is the past word, Caleb?", terms) == "password, Kayleth."
    assert hints.nearly_said("A silver heron came from the east.", terms) == hints.nearly_said("", terms) == ""


def test_only_a_whole_hotword_replaces_what_was_heard_and_no_name_replaces_a_common_word():
    def respelt(plain, hinted):
        return hints.respelt(plain, hinted, "Maelrik, Bram, password.", {"mail", "bran"}.__contains__)

    assert respelt("Is there mail for Mail Rick?", "Is there Mael for Maelrik?") == "Is there mail for Maelrik?"
    assert respelt("Some bran for Brum.", "Some Bram for Bram.") == "Some bran for Bram."
    assert respelt("The past word is bran.", "The password is Bram.") == "The password is bran."
