"""A question to a language model, which is answered from its logits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Question:
    """Text that follows the images. Its answers are told apart by the logits of their first differing token."""

    text: str
    answers: tuple[str, ...]
    lead: str = ""
    """Words that the reply is taken to start with."""
