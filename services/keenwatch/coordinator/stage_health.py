"""Whether each stage is making progress, as this Coordinator sees it."""

from dataclasses import dataclass, field

from keenwatch.core.retry import Trouble

SCORING_STAGES = ("Encoder", "Reasoner")


@dataclass
class StageHealth:
    """A host whose stages run elsewhere keeps it up to date."""

    troubles: dict[str, Trouble] = field(default_factory=dict)
    """By stage."""
    why_unscored: str = ""
    """Set once a stage that scoring needs has stopped for longer than a quick restart takes."""

    @property
    def can_score(self) -> bool:
        return not any(trouble.error for stage, trouble in self.troubles.items() if stage in SCORING_STAGES)
