"""Turn a model's free-form list of suspicious activities into short, distinct tags."""

import re

_MAX_WORDS = 14  # longer pieces are prose, not a phrase that can hint at an activity
_MAX_CHARACTERS = 80
# A code fence, the model's thinking, or a heading such as "Suspicious activities:".
_PREAMBLE = re.compile(
    r"```\w*|<think>.*?(?:</think>|\Z)|^(?!no\b|none|nothing)[^\n,:]*:(?!\d)", re.DOTALL | re.MULTILINE
)
_SEPARATOR = re.compile(r"[,;\n\[\]{}]|\.(?:\s|$)")
_EDGES = re.compile(r"^(?:\W|\d+[.)](?!\d)|(?:and|or)\s)+|[^\w)]+$")
_REFUSAL = re.compile(r"\b(?:sorry|as an ai|i (?:cannot|can't|can not|won't|am unable|apologi[sz]e)|i'm unable)\b")
# A missing helmet is a finding. Only the lack of something wrong, or of anything at all, is a denial.
_WRONG = (
    r"(?:signs?|evidence|indicat\w+|suspic\w+|violen\w+|abnormal\w*|unusual|crim\w+|anomal\w+|illegal|danger\w*|threat\w*"
    r"|activit\w+|actions?|behavio\w+|incidents?|events?|issues?|concerns?|problems?|any\w*|applicable|clear|obvious"
    r"|apparent|specific|visible|fight\w*|theft|stealing|robbery|vandalism|assault|attack\w*|fire|smoke|weapons?"
    r"|accidents?|crash\w*|collisions?|injur\w+|damage|harm\w*)\b"
)
_DENIAL = re.compile(
    r"^(?:no|not|n/a|null|empty|normal)$|^(?:none|nothing|neither|no:)"
    rf"|^not? (?:\w+ ){{0,2}}{_WRONG}(?! (?:vest|extinguisher|exit|alarm|detector|licen|plate|badge|helmet))"
    r"|^no\b.*\b(?:observed|detected|found|present|seen|noted)$"
    r"|\b(?:is|are|was|were|shows?|contains?|see|has|with) (?:no|nothing)\s"
    r"(?:\w+ )?(?:signs?|evidence|suspicious|violen\w+|abnormal|unusual|crim\w+|anomal\w+)"
    r"|(?:\bnot|n't) (?:\w+ )?(?:observed|detected|visible|found|present|seen|see|show|contain|appear|suspicious)\b"
    r"|\b(?:appears?|seems?|looks?|is) (?:to be )?normal$"
    r"|^normal (?:activit|behavio|scene)"
)


def parse_tags(answer: str, limit: int = 8) -> tuple[str, ...]:
    """The first `limit` distinct phrases, in lower case. A refusal, "None" or "no suspicious activity" has none."""
    text = answer.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if _REFUSAL.search(text):
        return ()
    tags: dict[str, None] = {}
    is_list = bool(re.search(r"""["']\s*,\s*["']""", text))
    for piece in _SEPARATOR.split(_PREAMBLE.sub("", text).replace("_", " ")):
        words = [word.strip("-") for word in _EDGES.sub("", piece.strip()).split()]
        phrase = " ".join(_without_loop([word for word in words if word]))
        if _DENIAL.search(phrase):
            # In prose, what follows an opening denial continues it: "no fighting, theft, or vandalism".
            if not tags and not is_list:
                return ()
        elif re.search(r"[^\W\d]", phrase) and phrase.count(" ") < _MAX_WORDS and len(phrase) <= _MAX_CHARACTERS:
            tags[phrase] = None
    return tuple(tags)[:limit]


def _without_loop(words: list[str]) -> list[str]:
    """'car crash car crash car' is 'car crash'."""
    for period in range(1, min(len(words) // 2, _MAX_WORDS) + 1):
        if words[period:] == words[:-period]:
            return words[:period]
    return words
