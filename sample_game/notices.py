"""The latest message to the player, which goes away by itself."""

import sys

_NEWS_S, _PROBLEM_S = 5.0, 15.0


class Notices:
    def __init__(self) -> None:
        self.news = self.problem = ""
        self._news_s = self._problem_s = 0.0

    def tell(self, text: str) -> None:
        self.news, self._news_s, self.problem = text, _NEWS_S, ""
        print(text, flush=True)

    def fail(self, text: str) -> None:
        self.problem, self._problem_s = text, _PROBLEM_S
        print(text, file=sys.stderr)

    def update(self, seconds: float) -> None:
        self._news_s -= seconds
        self._problem_s -= seconds
        self.news = self.news if self._news_s > 0 else ""
        self.problem = self.problem if self._problem_s > 0 else ""
