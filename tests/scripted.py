"""Scripted models for testing the pipeline's logic. A frame's red channel says how alarming it is.

They stand in for the shipped models, under the shipped settings: a frame of level x scores x on a new camera.
"""

import asyncio

import numpy as np
from PIL import Image

from keenwatch.analysis.service import Service
from keenwatch.config.calibrations import baseline_key, known_baselines, phrases_key
from keenwatch.config.loading import load_profile, merged
from keenwatch.config.settings import load_settings
from keenwatch.config.tiers import Action
from keenwatch.core.methods.boxes import PARTS
from keenwatch.models.engine import Embedding, Matched, ModelInfo
from keenwatch.stages.building import Loader, local_stages
from keenwatch.video.pictures import part_of
from keenwatch.video.writer import write_video
from keenwatch_client import Frame, Results
from keenwatch_client.frames import to_ipc
from keenwatch_client.v1 import keenwatch_pb2 as pb

RAW = {"calibration": {"raw_for": "all"}, "window": {"reuse_s": 0}, "review": {"second_look": True}, "glance": None}
"""For tests of exact margins and of the second look: level x scores exactly x, and every window is asked about."""
_CPU = load_profile("cpu")


def picture(level, seed=0):
    """Red is 128 + 20 x level. Green is a texture, which changes with the seed."""
    image = np.zeros((64, 64, 3), np.uint8)
    image[..., 0] = round(128 + 20 * level)
    image[..., 1] = np.random.default_rng(seed).integers(0, 256, (16, 16)).repeat(4, 0).repeat(4, 1)
    return image


def level_of(image):
    return (image[..., 0].mean() - 128) / 20


def pictures(levels, fps=2):
    """Each level lasts for one decision: the 2 s up to and including the decision's time."""
    for index in range(2 * fps * len(levels)):
        yield picture(levels[max(0, index - 1) // (2 * fps)], seed=index)


def video(path, levels, fps=10):
    write_video(path, pictures(levels, fps), fps)
    return path


class ScriptedEngine:
    """Answers every question with the newest frame's level, plus `bias(question text)`."""

    def __init__(self, bias=lambda text: 0, reply=lambda prompt: "Something happens.", box_units=None):
        self.info = ModelInfo("scripted", "scripted", "cpu", "float32", box_units, 8, writes_well=bool(box_units))
        self.bias, self.reply = bias, reply
        self.encoded, self.questions, self.prompts = [], [], []
        self.glanced, self.levels, self.baselines = [], [], {}
        self.kind = "fire"
        """What the pictures resemble. A camera never learns fire as normal."""
        self.sees_parts = False
        self.may_answer, self.may_generate = asyncio.Event(), asyncio.Event()
        self.may_answer.set()
        self.may_generate.set()

    async def glance(self, images, priority):
        """Stands for the image-text model's work, so that an engine can take time over it."""
        self.glanced.append(len(images))
        self.levels.append(level_of(images[-1]))
        await asyncio.sleep(0)

    async def encode(self, image, priority):
        self.encoded.append(image)
        await asyncio.sleep(0)
        return Embedding(np.full((64, 1), level_of(image), np.float32), 8, 8)

    def prefix(self, images, priority):
        return _Prefix(self, float(images[-1].tokens[:, 0].mean()) if images else 0.0)

    async def generate(self, prompts, priority):
        await self.may_generate.wait()
        self.prompts += prompts
        return [self.reply(prompt) for prompt in prompts]


class _Prefix:
    def __init__(self, engine, level):
        self.engine, self.level = engine, level

    async def ask(self, questions):
        self.engine.questions += questions
        await asyncio.sleep(0)
        await self.engine.may_answer.wait()
        return [np.array([self._margin(q), *[0] * (len(q.answers) - 1)], np.float32) for q in questions]

    def _margin(self, question):
        return _raw(
            self.level + self.engine.bias(question.text), self.engine.baselines.get(baseline_key([question], 1))
        )


class ScriptedMatcher:
    """Its margin is a picture's level plus `bias`, and its embedding follows the picture's texture."""

    def __init__(self, engine, tier, bias=0):
        self._engine, self._tier, self._bias = engine, tier, bias
        self._baseline = known_baselines(tier.model).get(phrases_key(tier))

    async def match(self, images, priority):
        if isinstance(self._tier, Action):
            images = images[-1:]
        else:
            await self._engine.glance(images, priority)
        logits = [self._logits(level_of(image) + self._bias) for image in images]
        vectors = _textures(images)
        parts = (
            [self._logits(level_of(part_of(images[0], part))) for part in PARTS] if self._engine.sees_parts else None
        )
        # A rule's words lie along the last axis, where only a part has anything: they score the picture's level.
        shown = _CPU.rules.levels.shown + level_of(images[0]) * _CPU.rules.levels.spread
        part = np.eye(1, 257, 256, np.float32) * shown / 50
        return Matched(np.array(logits, np.float32), vectors, parts and np.array(parts, np.float32), part)

    async def embed(self, phrases, priority):
        own = set(self._tier.phrases)
        return np.array([np.eye(1, 257, 256)[0] * (phrase not in own) for phrase in phrases], np.float32)

    async def embed_queries(self, queries, priority):
        """A number stands for the picture of that seed."""
        images = [picture(0, int(query) if query.isdigit() else 0) for query in queries]
        return _textures(images)

    def _logits(self, level):
        tier, margin = self._tier, _raw(level + self._tier.caution * bool(self._baseline), self._baseline)
        seen = self._engine.kind if self._engine.kind in tier.kinds else next(iter(tier.kinds))
        margin -= getattr(tier, "head_start", {}).get(seen, 0)
        alarming = [
            margin - np.log(len(phrases)) - 50 * (kind != seen) for kind, phrases in tier.kinds.items() for _ in phrases
        ]
        ordinary = len(tier.phrases) // len(tier.wordings) - len(alarming)
        return (alarming + [-np.log(ordinary)] * ordinary) * len(tier.wordings)


def _textures(images):
    textures = np.array([Image.fromarray(image[..., 1]).resize((16, 16)) for image in images], np.float32) - 127.5
    vectors = textures.reshape(len(images), -1)
    return np.pad(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), ((0, 0), (0, 1)))


def _raw(level, baseline):
    """The raw margin that a shipped baseline calibrates to `level`."""
    return baseline.centre + (level + _CPU.calibration.threshold) * baseline.spread if baseline else level


def scripted_loader(engine, glance_bias=0):
    def load(name):
        engine.baselines = known_baselines(name)
        return engine

    return Loader(load, lambda tier: ScriptedMatcher(engine, tier, glance_bias))


def service(engine=None, profile="cpu", tuning=None, raw=False, glance_bias=0, **options):
    if raw:
        tuning, options = merged(RAW, tuning or {}, remove=False), {"model": "scripted", **options}
    settings = load_settings(profile=profile, tuning=tuning, **options)
    resolved = settings.resolved_profile()
    return Service(settings, resolved, local_stages(resolved, scripted_loader(engine or ScriptedEngine(), glance_bias)))


def push(host, images, fps=2, **options):
    async def batches():
        for index, image in enumerate(images):
            yield to_ipc(Frame(index / fps, image).to_batch(index))

    return host.frames(pb.StreamOptions(stream="door", **options), batches())


async def watch(host, levels, **options):
    return Results([event async for event in push(host, pictures(levels), **options)])


async def analyze(host, path, **options):
    return Results([e async for e in host.recording(pb.StreamOptions(stream=str(path), **options), path)])
