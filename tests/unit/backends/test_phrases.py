from engine_plugin.backends.llama import phrases


def test_a_reply_that_quotes_the_prompt_is_guessed_to_go_on_with_it():
    prompt = [0, 0, 0, 1, 2, 3, 4, 5, 6, 9, 9, 9]
    assert [phrases.guesses([*prompt, *reply], len(prompt)) for reply in ([2], [2, 3], [3, 2])] == [[], [4, 5, 6], []]


def test_only_a_plain_word_is_kept_from_following_a_stale_phrase():
    pieces = [b"My", b" own", b" name", b" is", b" Brom", b" and", b" 40"]
    stale = phrases.StalePhrases([range(7)], pieces.__getitem__)
    assert [stale.banned_after(list(range(end))) for end in (3, 4, 5, 6)] == [[], [], [5], []]
