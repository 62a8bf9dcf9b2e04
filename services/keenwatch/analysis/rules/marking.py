"""A mark on an object rule's incident is about the objects that were there, and not about the next intruder."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

import numpy as np

from keenwatch.core.marks import Arrays, Mark
from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.zones import is_same_place


def stored_boxes(boxes: Mapping[str, Sequence[Box]]) -> Arrays:
    """For a window's moment."""
    return {_key(rule): np.array([*map(astuple, found)]) for rule, found in boxes.items()}


def marks_about(marks: Sequence[Mark], rule: str, boxes: Sequence[Box]) -> Sequence[Mark]:
    """The marks that bear on a window in which these `boxes` count for the rule."""
    own = [mark for mark in marks if mark.rule == rule]
    marked = [Box(*row) for mark in own for then in mark.moments for row in then.get(_key(rule), ())]
    is_known = all(any(is_same_place(box, old) for old in marked) for box in boxes)
    return own if is_known else ()


def _key(rule: str) -> str:
    return f"boxes_{rule}"
