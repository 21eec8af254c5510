from engine_plugin.turn.check import worn_opening


def test_an_opening_is_worn_once_the_last_reply_shares_it_with_another():
    replies = ["I'm afraid not.", "Go away.", "I'm afraid I can't.", "I'm glad."]
    assert [worn_opening(replies[:count]) for count in range(5)] == ["", "", "", "I'm afraid", ""]
