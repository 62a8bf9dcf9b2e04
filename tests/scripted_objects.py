"""A scripted detector. It finds the rectangles that `with_objects` draws in a picture's blue channel."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.models.engine import Detected
from keenwatch.stages.building import local_stages
from scripted import ScriptedEngine, picture, scripted_loader

_KINDS = {"person": (250, "person", 0.99), "car": (200, "car", 0.99), "faint car": (150, "car", 0.8)}


def with_objects(*objects, level=-3, seed=0):
    """Each is its kind and its corners, in pixels of 64."""
    image = picture(level, seed)
    for kind, x1, y1, x2, y2 in objects:
        image[y1:y2, x1:x2, 2] = _KINDS[kind][0]
    return image


class ScriptedDetector:
    def __init__(self):
        self.classes, self.loads, self.passes = ["person", "car"], 0, 0

    def load(self, profile):
        self.loads += 1
        return self

    async def detect(self, image, priority):
        self.passes += 1
        corners, chances, (height, width) = [], [], image.shape[:2]
        for blue, name, chance in _KINDS.values():
            patches, _ = ndimage.label(np.abs(image[..., 2].astype(int) - blue) < 25)
            for rows, columns in ndimage.find_objects(patches):
                corners.append([columns.start / width, rows.start / height, columns.stop / width, rows.stop / height])
                chances.append([chance * (name == each) for each in self.classes])
        return Detected(np.reshape(corners, (-1, 4)), np.reshape(chances, (-1, 2)), True)


def detecting(detector=None, engine=None, **options):
    """A service whose models are all scripted."""
    settings = load_settings(profile="cpu", **options)
    profile, load = settings.resolved_profile(), scripted_loader(engine or ScriptedEngine())
    return Service(
        settings, profile, local_stages(profile, replace(load, detector=(detector or ScriptedDetector()).load))
    )
