"""A scripted engine for testing the pipeline's logic. A frame's red channel says how alarming it is."""

import asyncio

import numpy as np

from keenwatch.analysis.service import Service
from keenwatch.config.loading import merged
from keenwatch.config.settings import load_settings
from keenwatch.models.engine import Embedding, ModelInfo
from keenwatch.stages.building import Loader, local_stages
from keenwatch.video.writer import write_video
from keenwatch_client import Frame, Results
from keenwatch_client.frames import to_ipc
from keenwatch_client.v1 import keenwatch_pb2 as pb

# Raw margins, so that a frame of level x scores x, and no answer is reused.
PLAIN = {"calibration": {"raw_for": "all"}, "window": {"reuse_s": 0}, "review": {"second_look": True}, "glance": None}


def picture(level, seed=0):
    """Red is 128 + 20 x level. Green is a texture, which changes with the seed."""
    image = np.zeros((64, 64, 3), np.uint8)
    image[..., 0] = round(128 + 20 * level)
    image[..., 1] = np.random.default_rng(seed).integers(0, 256, (16, 16)).repeat(4, 0).repeat(4, 1)
    return image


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
        self.info = ModelInfo("scripted", "scripted", "cpu", "float32", box_units, 8)
        self.bias, self.reply = bias, reply
        self.encoded, self.questions, self.prompts = [], [], []
        self.may_answer, self.may_generate = asyncio.Event(), asyncio.Event()
        self.may_answer.set()
        self.may_generate.set()

    async def encode(self, image, priority):
        self.encoded.append(image)
        await asyncio.sleep(0)
        return Embedding(np.full((64, 1), (image[..., 0].mean() - 128) / 20, np.float32), 8, 8)

    def prefix(self, images, priority):
        return _Prefix(self, float(images[-1].tokens.mean()) if images else 0.0)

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
        return [
            np.array([self.level + self.engine.bias(q.text), *[0] * (len(q.answers) - 1)], np.float32)
            for q in questions
        ]


def scripted_loader(engine, matcher=None):
    return Loader(lambda name: engine, lambda tier: matcher)


def service(engine=None, profile="cpu", tuning=None, plain=True, matcher=None, **options):
    engine = engine or ScriptedEngine()
    tuning = merged(PLAIN if plain else {"glance": None}, tuning or {}, remove=False)
    settings = load_settings(profile=profile, model="scripted", tuning=tuning, **options)
    resolved = settings.resolved_profile()
    return Service(settings, resolved, local_stages(resolved, scripted_loader(engine, matcher)))


def push(host, images, fps=2, **options):
    async def batches():
        for index, image in enumerate(images):
            yield to_ipc(Frame(index / fps, image).to_batch(index))

    return host.frames(pb.StreamOptions(stream="door", **options), batches())


async def watch(host, levels, **options):
    return Results([event async for event in push(host, pictures(levels), **options)])


async def analyze(host, path, **options):
    return Results([e async for e in host.recording(pb.StreamOptions(stream=str(path), **options), path)])
