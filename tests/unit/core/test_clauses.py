import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine_plugin.core.clauses import MAX_SENTENCE, SentenceSplitter, first_clause


def in_pieces(text, size):
    clauses = SentenceSplitter()
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    return [one for piece in pieces for one in clauses.sentences(piece)] + list(clauses.sentences("", last=True))


@pytest.mark.parametrize("size", [1, 3, 1000])
@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. Smith paid $29.95 for 3.5 yards.", " Was it fair?", " No!"],
        ["Ask Dr. J. R. Vale, e.g. At noon.", " So do I.", " Room No. 5 is free."],
        ['"Go away," he said... and left.', ' "Why?"', " Nobody knows."],
        ["你好。", "剑要四十金币！", "好吗？"],
    ],
)
def test_sentences_are_cut_only_where_they_end(sentences, size):
    assert in_pieces("".join(sentences), size) == sentences


@pytest.mark.parametrize(
    ("sentence", "clause"),
    [
        ("Well then friend, bring $1,029.95 to the 10:30 boat.", "Well then friend,"),
        ("Well, bring $1,029.95 to the 10:30 boat, friend.", ""),
    ],
)
def test_a_first_clause_is_never_tiny_and_never_parts_a_number(sentence, clause):
    assert sentence[: first_clause(sentence)] == clause


@given(st.text('aB .,!?"。', max_size=1200), st.integers(1, 50))
def test_pieces_are_bounded_and_join_up_to_the_text(text, size):
    pieces = in_pieces(text, size)
    assert "".join(pieces).rstrip() == text.rstrip()
    assert all(len(piece) <= MAX_SENTENCE + 1 for piece in pieces)
