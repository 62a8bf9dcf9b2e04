"""What tracing costs: two servers with the real model, one exporting every span, take turns on the same video.

Turns cancel the drift of the machine.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from footage import BUSY
from keenwatch.video.pictures import to_jpeg
from keenwatch.video.reader import VideoFile
from keenwatch_client import Client, Frame

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from collector import Collector
from processes import Server, serving

DECISIONS = 4


def turn(server: Server, frames: list[Frame]) -> float:
    unseen = [Frame(frame.time_s, frame.image + uuid.uuid4().bytes) for frame in frames]  # Or embeddings are reused.
    started = time.perf_counter()
    with Client(server.address) as client:
        decisions = sum(e.HasField("decision") for e in client.frame_events("a", unseen, scores_only=True))
    return (time.perf_counter() - started) / decisions


def main(turns: int) -> None:
    with VideoFile(BUSY) as video:
        pictures = [frame.render(10**9) for frame in islice(video, 0, 60 * DECISIONS, 15)]
    frames = [Frame(index / 2, to_jpeg(picture)) for index, picture in enumerate(pictures)]
    collector = Collector()
    with ExitStack() as stack:
        servers = [
            stack.enter_context(serving(Path(stack.enter_context(tempfile.TemporaryDirectory())), env=os.environ | env))
            for env in ({}, {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url})
        ]
        plain, traced = zip(*[[turn(server, frames) for server in servers] for _ in range(turns + 1)][1:], strict=True)
    added = sorted(with_it / without - 1 for without, with_it in zip(plain, traced, strict=True))
    print(f"{statistics.median(plain):.3f} s a decision, and {statistics.median(traced):.3f} s traced")
    low, middle, high = statistics.quantiles(added)
    print(f"added: median {middle:.1%}, quartiles {low:.1%} to {high:.1%}; {len(collector.spans)} spans received")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=16)
    main(parser.parse_args().turns)
