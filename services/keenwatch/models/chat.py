"""Turn text into tokens through the model's own chat template. Users' text never becomes a control token."""

from collections.abc import Callable
from functools import lru_cache
from os.path import commonprefix
from typing import Any

from keenwatch.core.questions import Question

Tokens = tuple[int, ...]
_SLOT = "\ue000"  # A private-use character marks where the text goes.


class Chat:
    def __init__(self, tokenizer: Any, render: Callable[[int, str], str]) -> None:
        """`render(images, text)` gives one user turn and the start of the reply."""
        self._tokenizer = tokenizer
        self._render = render
        self.opening = lru_cache(64)(self._opening)
        self.question = lru_cache(4096)(self._question)
        self._around = lru_cache(64)(self._split_template)

    def _split_template(self, images: int) -> tuple[str, str, str]:
        before, after = self._render(images, _SLOT).split(_SLOT)
        opening = before.rstrip(" ")  # A space belongs to the token of the word after it.
        return opening, before[len(opening) :], after

    def _opening(self, images: int) -> Tokens:
        """Everything before the text, with one placeholder token for each image."""
        return self._encode(self._around(images)[0], control=True)

    def continuation(self, images: int, text: str, reply: str = "") -> Tokens:
        """The text, the end of the user's turn, and the reply so far."""
        _, space, closing = self._around(images)
        if reply and not closing[-1].isspace():
            reply = " " + reply
        return self._encode(space + text) + self._encode(closing, control=True) + self._encode(reply)

    def _question(self, images: int, question: Question) -> tuple[Tokens, Tokens]:
        """The tokens up to where the answers part, and each answer's next token."""
        replies = [self.continuation(images, question.text, question.lead + answer) for answer in question.answers]
        shared = len(commonprefix(replies))  # noqa: RUF071 (these are tokens, not paths)
        answers = tuple(reply[shared] for reply in replies if len(reply) > shared)
        if len(set(answers)) != len(replies):
            raise ValueError(f"the answers {question.answers} do not differ in one token for this model")
        return replies[0][:shared], answers

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def _encode(self, text: str, *, control: bool = False) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=not control))
