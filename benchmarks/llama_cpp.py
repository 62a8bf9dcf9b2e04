"""Seconds to answer `cpu`'s questions about a new frame: Keenwatch, llama.cpp and Ollama, on the same SmolVLM2.

Both servers must be on the PATH. Each question is one request, with the server's own caching. conda-forge's llama.cpp
is built for any CPU and gets float32 weights. Ollama carries llama.cpp's AVX-512 kernels, and gets 8-bit ones.
"""

import asyncio
import base64
import io
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

from footage import ALARMING, BUSY, frames_of
from keenwatch.config.loading import load_profile
from keenwatch.core.methods.boxes import WHOLE
from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.stages.building import loader
from keenwatch.video.pictures import Picture, cut_out

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from gguf_files import convert
from model_servers import KEY, LlamaCpp, Ollama

PROFILE = load_profile("cpu")
QUESTIONS = [each for proposition in PROFILE.propositions.values() for each in PROFILE.prompts.questions(proposition)]
TIMES_S = (5, 20, 25)


def server_margins(settings: dict[str, str], picture: Picture, questions: Sequence[Question]) -> list[float]:
    Image.fromarray(picture).save(png := io.BytesIO(), "PNG", compress_level=0)
    image = {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"},
    }

    def margin(question: Question) -> float:
        messages = [{"role": "user", "content": [image, {"type": "text", "text": question.text}]}]
        body = {"model": settings["model"], "messages": messages, "max_tokens": 1, "logprobs": True, "top_logprobs": 20}
        url, headers = f"{settings['url'].removesuffix('/v1')}/v1/chat/completions", {"Authorization": f"Bearer {KEY}"}
        (choice,) = http.post(url, json=body, headers=headers).raise_for_status().json()["choices"]
        top = {each["token"]: each["logprob"] for each in choice["logprobs"]["content"][0]["top_logprobs"]}
        affirming, denying = (top[f" {answer}"] for answer in question.answers)
        return float(affirming - denying)

    with httpx.Client(trust_env=False, timeout=120) as http:
        return [*map(margin, questions)]


async def main() -> None:
    """The first picture only warms up."""
    frames = [next(frames_of(video, time_s)) for video in (BUSY, ALARMING) for time_s in TIMES_S]
    pictures, engine = (
        [cut_out(f.render(10**9), WHOLE, 512) for f in frames],
        loader(PROFILE.models).engine(PROFILE.models.scoring),
    )
    ours, ends = [], []
    for picture in pictures:
        logits = await engine.prefix([await engine.encode(picture, Priority.SCORING)], Priority.SCORING).ask(QUESTIONS)
        ours.append([affirming - denying for affirming, denying in logits])
        ends.append(time.perf_counter())
    own_s = np.diff(ends).mean()
    print(f"Keenwatch: {own_s:.2f} s for {len(QUESTIONS)} questions", flush=True)
    for kind, in_8_bits in ((LlamaCpp, False), (Ollama, True)):
        with (
            tempfile.TemporaryDirectory() as folder,
            kind(*convert(PROFILE.models.scoring, Path(folder), in_8_bits=in_8_bits)) as server,
        ):
            answers = [(server_margins(server.settings, p, QUESTIONS), time.perf_counter()) for p in pictures]
        theirs, ends = zip(*answers, strict=True)
        seconds, gaps = np.diff(ends).mean(), np.abs(np.subtract(ours, theirs))
        alike = np.sum(np.sign(ours) == np.sign(theirs))
        print(
            f"{kind.__name__}: {seconds:.2f} s, {seconds / own_s:.1f} times as long; {alike} of {gaps.size} answers",
            f"alike, with margins {gaps.mean():.2f} apart on average and {gaps.max():.2f} at most",
            flush=True,
        )


if __name__ == "__main__":
    asyncio.run(main())
