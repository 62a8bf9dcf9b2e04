"""How a profile judges rules: the detector, the groups of objects, and the levels for words."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from keenwatch.config.strict import Strict
from keenwatch.core.errors import InputError
from keenwatch.core.methods.contrast import Levels


class Group(Strict):
    classes: tuple[str, ...] = Field(min_length=1)
    looks: tuple[str, ...] = ()
    """Phrases that its members fit. With none, the glance does not check what the detector finds."""
    reach: NonNegativeFloat = 0
    """How far one may move between two decisions and still be the same one, in its own lengths."""


class Detection(Strict):
    model: str
    """Any object detector that transformers loads, by hub name or folder."""
    pixels: PositiveInt | None = None
    """The area that pictures are scaled to. By default the model's own."""
    confidence: float = Field(gt=0, lt=1)
    """What a find needs where the glance has no opinion of it."""
    again_s: PositiveFloat = 60
    """It looks at a still scene this often."""
    crops: PositiveInt = 3
    """The most objects that are looked at closely for one rule in one window."""
    classes: tuple[str, ...]
    """Those of the model's that a rule may name."""
    groups: dict[str, Group] = Field({})
    scenery: tuple[str, ...] = ()
    """Phrases for what the detector may take for an object."""

    @property
    def objects(self) -> list[str]:
        return [*dict.fromkeys((*self.groups, *self.classes))]

    def classes_of(self, name: str) -> tuple[str, ...]:
        if name not in self.objects:
            raise InputError(f"the detector knows no {name}; use `text`, or one of: {', '.join(self.objects)}")
        return self.groups[name].classes if name in self.groups else (name,)

    def group_of(self, name: str) -> Group:
        holding = (group for group in self.groups.values() if name in group.classes)
        return self.groups.get(name) or next(holding, Group(classes=(name,)))


class RulePolicy(Strict):
    levels: Levels = Levels()
    doubt: NonNegativeFloat = 0
    """Where the glance's margin is nearer to 0 than this, the language model decides."""
    negations: dict[str, str] = Field({})
    """Words that deny something, each with the words that affirm it."""
    detector: Detection
