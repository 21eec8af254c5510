from engine_plugin.turn.check import worn_opening


def test_an_opening_is_worn_once_the_last_reply_shares_it_with_another():
    replies = ["I'm afraid not.", "Go away.", "I'm afraid I can't.", "I'm glad."]
    assert [worn_opening(replies[:count]) for count in range(5)] == ["", "", "", "I'm afraid", ""]


def test_the_mark_after_an_opening_does_not_make_it_new():
    assert worn_opening(["I'm sorry, no.", "I'm sorry."]) == "I'm sorry"
