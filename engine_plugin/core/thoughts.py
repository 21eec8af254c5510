"""How models mark the thinking that comes before a reply."""

import re

LONGEST_TAG = 40
CHANNEL = "<|channel|>analysis<|message|>"

_NAME = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|analysis|scratch_?pad|inner_monologue)"
OPENING = re.compile(
    rf"(?i)(?:<{_NAME}>|\[{_NAME}\]|◁{_NAME}▷|<\|(?:begin_of|start)_{_NAME}\|>|<\|channel\|>analysis<\|message\|>)$"
)
CLOSING = re.compile(
    rf"(?i)(?:</{_NAME}>|\[/{_NAME}\]|◁/{_NAME}▷|<\|end_(?:of_)?{_NAME}\|>|<\|channel\|>final<\|message\|>)$"
)
"""Each matches at the end of a text."""
ALOUD = re.compile(
    r"(?i)\bthe (?:user|player)\b|\b(?:in|my) (?:character|persona)\b"
    r"|^(?:okay|ok|alright|hmm|first),? (?:so\b|let|i need)"
    r"|^(?:i|we) (?:need to|should|must) (?:answer|reply|respond|figure|stay|think)|^let me think|^thinking process"
)
"""How a thought tends to begin. Where a chat template opens the tag, only the closing one is written."""
