"""Scenes of `field` as a camera would send them: H.264 with a keyframe every 2 s, sensor noise and a burnt-in clock."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw

from clips import DATA, PARTS, Clip, hashed
from footage import frames_of
from keenwatch.core.methods.views import motion_between
from keenwatch.video.pictures import Picture
from keenwatch.video.reader import Frame
from keenwatch.video.sampler import Sampler

FOLDER = Path("build/films")
CALM = [clip for clip in PARTS["open"] if clip.kind == "calm" and clip.path.is_relative_to(DATA / "field")]
EVENTS = [(DATA / "field" / name, start_s) for name, start_s in [("fires/fires001.mp4", 0), ("slips/slips004.mp4", 3)]]
EVENTS += [(DATA / "field/crimes/crimes007.mp4", 2)]
"""A fire and two people down, which stay incidents however long they loop."""
_MOTION = 0.01
_NOISE_LEVELS = 3


@dataclass(frozen=True)
class Format:
    width: int
    height: int
    fps: int
    bits_a_second: int


FORMATS = {"720p": Format(1280, 720, 15, 2_000_000), "1080p": Format(1920, 1080, 25, 4_000_000)}


def moving(clips: Iterable[Clip], count: int) -> list[Path]:
    """One clip from each of the first cameras that show motion, in an order that nobody chose."""

    def has_motion(clip: Clip) -> bool:
        samples = Sampler(0.5, lambda frame: frame.render(2**16)).over(frames_of(clip.path, 0, 10))
        return bool(motion_between([sample.thumbnail for sample in samples]).mean() > _MOTION)

    by_camera = {clip.camera: clip for clip in sorted(clips, key=lambda clip: hashed(clip.camera))}
    return [clip.path for clip in itertools.islice(filter(has_motion, by_camera.values()), count)]


def film(video: Path, size: str, start_s: float = 0, seconds: float = 10, *, is_still: bool = False) -> Path:
    """That stretch forwards and then backwards, so that it loops with no cut. It is made once, and kept."""
    path = FOLDER / f"{video.stem}-{size}-{start_s}-{seconds}{'-still' * is_still}.mp4"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        shape, draft = FORMATS[size], path.with_suffix(".draft")
        with av.open(draft, "w", format="mp4") as container:
            options = {
                "preset": "superfast",
                "profile": "main",
                "bf": "0",
                "g": str(2 * shape.fps),
                "sc_threshold": "0",
            }
            stream = container.add_stream("libx264", shape.fps, options, bit_rate=shape.bits_a_second)
            stream.width, stream.height = shape.width, shape.height
            for frame in _frames(video, shape, start_s, seconds, is_still):
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        draft.rename(path)
    return path


def looped(films: Sequence[Path]) -> Iterator["av.Packet[Any]"]:
    """Their packets in turn, for ever, as one stream."""
    numbers = itertools.count()
    for path in itertools.cycle(films):
        with av.open(path) as source:
            for packet in (packet for packet in source.demux(video=0) if packet.size):
                packet.pts = packet.dts = next(numbers)
                packet.time_base, packet.duration = 1 / source.streams.video[0].base_rate, 1
                yield packet


def recording(source: Path, seconds: float) -> Path:
    """A film, looped for that long."""
    path = source.with_stem(f"{source.stem}-for-{seconds}")
    with av.open(source) as first, av.open(path, "w") as target:
        stream = target.add_stream_from_template(first.streams.video[0])
        for packet in itertools.takewhile(lambda packet: packet.pts * packet.time_base < seconds, looped([source])):
            packet.stream = stream
            target.mux(packet)
    return path


def _frames(video: Path, shape: Format, start_s: float, seconds: float, is_still: bool) -> Iterator[av.VideoFrame]:
    def render(frame: Frame) -> Picture:
        enlarged = av.VideoFrame.from_ndarray(frame.render(10**9), "rgb24").reformat(
            shape.width, shape.height, "yuv420p"
        )
        return np.asarray(enlarged.to_ndarray(), np.uint8)

    sampler = Sampler(1 / shape.fps, lambda frame: frame.render(16))
    source = list(frames_of(video, start_s, start_s + seconds))
    by_number = {frame.sequence: render(frame) for frame in source[: 1 if is_still else None]}
    shown = [by_number[source[0].sequence if is_still else sample.frame] for sample in sampler.over(source)]
    noise = np.random.default_rng(0).normal(0, _NOISE_LEVELS, (7, shape.height, shape.width)).astype(np.int16)
    # An odd number of frames, so that no window shows the same ones as in the last round.
    for index, planes in enumerate([*shown, *shown[-2::-1]]):
        planes = planes.copy()
        planes[: shape.height] = (planes[: shape.height] + noise[index % 7]).clip(0, 255)
        clock = Image.fromarray(planes[: shape.height // 16, : shape.width // 3])
        text = f"2027-01-02 18:30:{index // shape.fps % 60:02}"
        ImageDraw.Draw(clock).text((8, 4), text, 235, font_size=shape.height // 30, stroke_width=2, stroke_fill=16)
        planes[: clock.height, : clock.width] = clock
        yield av.VideoFrame.from_ndarray(planes, "yuv420p")
