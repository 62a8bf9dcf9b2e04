"""Descriptions that say no more than was seen."""

import re

from keenwatch.core.methods.boxes import Box

# A small model names a picture's subject and its posture well. What it adds after those, it often makes up: what is
# held, worn, played or done to whom, the kind of place, and what happens next.
_ADDITION = re.compile(
    r"[,;:.!?](?:\s|$)|\s(?:in|inside|outside|with|at|near|next|behind|through|by|from|after|before|while|who|which|that"
    r"|then|as|to|being|is|are|has|appears?)\b(?! flames| smoke| the (?:floor|ground)\b)"
)
_POSTURES = "walking|standing|sitting|lying|laying|kneeling|running|driving|riding|parked|burning|engulfed"
_NOUNS = r"\w*thing|building|parking|ceiling|railing|crossing|evening|morning|living|dining|bed|red|shed|tiled|crowded"
_ACT = re.compile(rf"\s(?!(?:{_POSTURES}|{_NOUNS})\b)[\w-]+(?:ing|ed)\b")
_DANGLING = re.compile(r"(?:\s(?:an?|the|of|and|or|on|down|two|another|his|her|their))+$")
_ABOUT_THE_FOOTAGE = re.compile(r"\b(?:camera|footage|video|image|photo|scene|screen|view)s?$")


def subject_of(caption: str, lead: str) -> str:
    """The start of a caption that begins with `lead`, as a sentence. Empty where it names nothing in the picture."""
    words = " ".join(caption.split())
    subject = words.removeprefix(lead)
    for end in (_ADDITION, _ACT):
        subject = end.split(subject, maxsplit=1)[0]
    subject = _DANGLING.sub("", subject.rstrip())
    if not subject.strip() or _ABOUT_THE_FOOTAGE.search(subject):
        return ""
    return f"{lead if words.startswith(lead) else ''}{subject}."


def measured_facts(seconds: float, box: Box | None) -> str:
    """For a stretch that the model has no words for."""
    if box is None:
        return f"The scores were alarming for {seconds:.0f} s."
    row = ("top", "middle", "bottom")[min(int(1.5 * (box.y1 + box.y2)), 2)]
    column = (" left", "", " right")[min(int(1.5 * (box.x1 + box.x2)), 2)]
    return f"The scores were alarming for {seconds:.0f} s. The box is at the {row}{column} of the picture."
