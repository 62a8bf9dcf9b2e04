"""Text as a search for words compares it. Stored rows are folded, so a change here needs a migration."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")
_TERM = re.compile(r'["“”„«»]([^"“”„«»]*)["“”„«»]|(\S+)')
_AROUND_A_WORD = ",.;:!?¿¡()[]'\"“”„«»\u2018\u2019"


def folded(text: str) -> str:
    """Without letter case or accents, and with single spaces."""
    return " ".join(_ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).split())


def terms(search: str) -> list[str]:
    """Its quoted phrases, and its other words."""
    found = (phrase or word for phrase, word in _TERM.findall(folded(search)))
    return [term for each in found if (term := each.strip(_AROUND_A_WORD + " "))]
