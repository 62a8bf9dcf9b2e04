"""Choose the device, the profile and the model for this machine, before any weights are downloaded."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from keenwatch.config.profile import Profile
from keenwatch.config.settings import Settings
from keenwatch.core.errors import InputError
from keenwatch.models.cards import Card, Hardware, probe
from keenwatch.models.engine import Part
from keenwatch.models.hub import found_here
from keenwatch.models.placement import DoesNotFitError, Key, Load, Seats, place
from keenwatch.models.sizes import LEAST_WORKING_BYTES, ModelSize, engine_loads, precision_on

logger = logging.getLogger(__name__)

SizeOf = Callable[[str], ModelSize]
Copies = Mapping[str, int]
"""Replicas by stage. Where there are none to count, one process holds every model once."""

_BOTH: tuple[Part, ...] = ("vision", "language")
_PARTS: dict[str, tuple[Part, ...]] = {"Encoder": ("vision",), "Reasoner": ("language",)}
_SMALL_MODEL = ModelSize(vision=0.13e9, layers=0, vocabulary=0)  # A tier's image-text model, or the detector.
_ADVICE = "use a smaller `--model`, `--profile cpu`, or `--device cpu`"


class Fit(NamedTuple):
    profile: Profile
    seats: Seats


def _size_of(name: str) -> ModelSize:
    from keenwatch.models.loading import size_of

    return size_of(name)


def fit(
    settings: Settings, copies: Copies | None = None, find: Callable[[], Hardware] = probe, size_of: SizeOf = _size_of
) -> Fit:
    """It logs what it chose, and why."""
    named = settings.resolved_profile()
    may_choose = not (settings.profile or settings.reviewer or settings.device == "cpu")
    if named.models.device == "cpu" and not may_choose:
        return _on_the_cpu(named, "`device` is cpu" if settings.device else f"the {named.name} profile runs there")
    hardware = find()
    if not hardware.cards:
        reason = hardware.problem or "no GPU was found"
        if named.models.device == "cuda":
            raise InputError(f"`device` is cuda, but {reason}")
        return _on_the_cpu(named, reason)
    if may_choose:
        try:
            return _on_cards(settings.model_copy(update={"profile": "gpu"}), hardware.cards, copies, size_of)
        except InputError as error:
            if named.models.device == "cpu":
                return _on_the_cpu(named, f"the gpu profile cannot be used: {error}")
    try:
        return _on_cards(settings, hardware.cards, copies, size_of)
    except DoesNotFitError as error:
        raise InputError(f"{error}; {_ADVICE}") from None


def seats_within(profile: Profile, stage: str, gpus: float, hardware: Hardware, size_of: SizeOf = _size_of) -> Seats:
    """For a replica that has reserved these GPUs. Ray enforces no fraction, so one that is too small gives way."""
    if not hardware.cards:
        raise InputError(f"the {stage} has reserved a GPU, but {hardware.problem or 'torch finds none'}")
    loads = _loads(profile, hardware.cards, {stage: 1}, size_of)
    if stage == "Localizer":
        weight_bytes = _SMALL_MODEL.weight_bytes("vision", "float32")
        loads.append(Load(detector_key(profile), weight_bytes, LEAST_WORKING_BYTES))
    shares = [replace(card, free_bytes=min(card.free_bytes, int(gpus * card.total_bytes))) for card in hardware.cards]
    try:
        return place(loads, shares)
    except DoesNotFitError:
        return place(loads, hardware.cards)


def detector_key(profile: Profile) -> Key:
    return profile.rules.detector.model, "vision"


def _on_the_cpu(profile: Profile, reason: str) -> Fit:
    for name in profile.models.names:
        if not found_here(name):
            from keenwatch.models.loading import require_host_room

            require_host_room(name, profile.models.precision, _BOTH)
    logger.warning("Running on the CPU, because %s.", reason)
    return Fit(profile, {})


def _on_cards(settings: Settings, cards: Sequence[Card], copies: Copies | None, size_of: SizeOf) -> Fit:
    profile, why = settings.resolved_profile(), ""
    smaller = dict(profile.models.smaller)
    while True:
        try:
            seats = place(_loads(profile, cards, copies, size_of), cards)
            break
        except DoesNotFitError as error:
            if not (name := smaller.pop(profile.models.scoring, None)):
                raise
            profile, why = settings.model_copy(update={"model": name}).resolved_profile(), f", because {error}"
    if copies is None and (seat := seats.get((profile.models.scoring, "vision"))):
        seats[detector_key(profile)] = seat
    used = sorted({(card.index, card.name) for seat in seats.values() for card in seat.cards})
    where = " and ".join(f"GPU {index} ({name})" for index, name in used) or "the CPU"
    logger.warning("Running the %s profile with %s on %s%s.", profile.name, profile.models.scoring, where, why)
    return Fit(profile, seats)


def _loads(profile: Profile, cards: Sequence[Card], copies: Copies | None, size_of: SizeOf) -> list[Load]:
    models, loads = profile.models, dict[Key, Load]()
    if copies is None:
        held = [(name, _BOTH, 1) for name in models.names]
    else:
        held = [(name, _PARTS.get(stage, _BOTH), n) for stage, n in copies.items() for name in models.by_stage[stage]]
    for name, parts, count in held:
        engine = (models.precision, models.engine, models.tensor_parallel)
        for load in engine_loads(name, size_of(name), parts, cards, *engine):
            other = loads.get(load.key, replace(load, copies=0))
            loads[load.key] = replace(load, copies=count + other.copies, beside=load.beside or other.beside)

    # The cheap tiers' models share the vision tower's seat, and so does the detector where one process has both.
    riders, encoders = len(profile.phrase_tiers) + (copies is None), 1 if copies is None else copies.get("Encoder", 0)
    if riders and encoders:
        key: Key = (models.scoring, "vision")
        tower = loads.get(key, Load(key, 0, LEAST_WORKING_BYTES, copies=encoders))
        rider_bytes = riders * _SMALL_MODEL.weight_bytes("vision", precision_on(cards, models.precision))
        loads[key] = replace(tower, weight_bytes=tower.weight_bytes + rider_bytes)
    return [*loads.values()]
