"""Which kinds of event a window resembles."""

from keenwatch.analysis.scoring.scored import Scored
from keenwatch.config.profile import Profile
from keenwatch.config.tiers import OTHER

_CLOSE_SECOND = 0.5  # In spreads. A window resembles each kind that is this near its likeliest.


def kinds_of(scored: Scored, profile: Profile) -> tuple[str, ...]:
    """The likeliest is first. The phrases decide, unless they name no kind or the questions alone raised the alarm."""
    margins, matched = scored.margins, _by_phrases(scored, profile)
    is_seen = profile.glance is not None and (margins["glance"] > profile.glance.gate or scored.scores[""] <= 0)
    if is_seen and matched != (OTHER,):
        return matched
    named = {name: proposition.kind for name, proposition in profile.propositions.items() if proposition.kind}
    if affirmed := [name for name in named if margins.get(name, 0) > 0]:
        return (named[max(affirmed, key=margins.__getitem__)],)
    return (OTHER,) if named or matched else ()


def _by_phrases(scored: Scored, profile: Profile) -> tuple[str, ...]:
    """Each of the glance's kinds loses by how far it trails in each tier that has phrases for it."""
    trailing = dict.fromkeys(scored.glanced.kinds, 0.0)
    for name, tier in profile.phrase_tiers.items():
        margins = scored.readings[name].kinds
        for kind in trailing.keys() & margins.keys():
            trailing[kind] += tier.weight * (max(margins.values()) - margins[kind]) / scored.scales[name].unit
    ordered = sorted(trailing, key=trailing.__getitem__)
    return tuple(kind for kind in ordered if trailing[kind] <= trailing[ordered[0]] + _CLOSE_SECOND)
