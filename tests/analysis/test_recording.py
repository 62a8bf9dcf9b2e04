import gc
import itertools
import weakref

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import tiny_models
from keenwatch.analysis.recordings import rewind
from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.stages.building import local_stages
from keenwatch.video.sampler import Sample
from keenwatch.video.writer import write_video
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import ScriptedEngine, analyze, level_of, picture, service, video

HINT = "These activities may appear: a shove"
BOX = '{"bbox_2d": [100, 100, 900, 900], "confidence": 0.9}'


def captioner(rating):
    """A grounding model whose captions say "wild" when the clip's middle frame is, rated at `rating(text)`."""

    def reply(prompt):
        if prompt.json_schema:
            return BOX
        if "short phrases" in prompt.text:
            return '["a shove"]'
        if "Sum up" in prompt.text or "one sentence" in prompt.text:
            return "It is wild." if prompt.images[len(prompt.images) // 2].tokens[0, 0] > 0 else "It is calm."
        return "The whole story."

    return ScriptedEngine(rating, reply, "thousandths")


def ratings_asked(engine):
    return [question.text for question in engine.questions if question.answers == ("0", "1")]


async def test_a_single_frame_gets_a_decision(tmp_path):
    write_video(tmp_path / "v.mp4", [picture(3)], 10)
    results = await analyze(service(), tmp_path / "v.mp4")
    assert [(d.start_s, d.end_s) for d in results.decisions] == [(0, 0.1)]
    assert results.summary.abnormal and results.incidents[0].boxes


async def test_a_normal_recording_is_decoded_once_and_described_at_its_highest_score(tmp_path, monkeypatch):
    monkeypatch.setattr(rewind, "VideoFile", None)
    engine = ScriptedEngine()
    await analyze(service(engine), video(tmp_path / "v.mp4", [-4, -2, -3]))
    assert [image.tokens[0, 0] for image in engine.prompts[-1].images] == [pytest.approx(-2, abs=0.2)]


async def test_a_normal_recording_gets_a_verdict_and_a_description(tmp_path):
    summary = (await analyze(service(), video(tmp_path / "v.mp4", [-3, -3]))).summary
    assert (summary.abnormal, summary.description, summary.frames, summary.fps) == (False, "Something happens.", 40, 10)


async def test_scores_only_generates_nothing(tmp_path):
    engine = ScriptedEngine()
    results = await analyze(service(engine), video(tmp_path / "v.mp4", [3]), scores_only=True)
    assert (engine.prompts, results.summary.abnormal) == ([], True)
    assert results.incidents[0].verdict == pb.Incident.VERDICT_UNREVIEWED


@pytest.mark.parametrize(("level", "refined"), [(0, 0.88), (2, 0.88), (-2, 0.12)])
async def test_only_a_doubtful_recording_is_scored_again_and_its_decisions_stay(tmp_path, level, refined):
    engine = captioner(lambda text: 2 * (HINT in text))
    table = (await analyze(service(engine, raw=True), video(tmp_path / "v.mp4", [level] * 3))).decisions_arrow()
    assert table["score"].to_pylist() == pytest.approx([level] * 3, abs=0.15)
    assert table["refined_score"].to_pylist() == pytest.approx([refined] * 3, abs=0.03)


async def test_the_paper_captions_every_16_frames_and_rates_each_caption_once(tmp_path):
    engine = captioner(lambda text: -9 if "wild" in text else 9)
    path = video(tmp_path / "v.mp4", [-3] * 8 + [3] * 8 + [-3] * 8, fps=30)
    results = await analyze(service(engine, "paper-urf"), path, site_prior="suspicious or violent")
    table = results.decisions_arrow()
    assert table["start_s"].to_pylist() == pytest.approx(np.arange(0, 1440, 16) / 30, abs=1e-5)
    assert table["end_s"][-1].as_py() == pytest.approx(48)
    assert {len(prompt.images) for prompt in engine.prompts if "Sum up" in prompt.text} == {10}
    assert len(ratings_asked(engine)) == 2 and "suspicious or violent activity" in ratings_asked(engine)[0]
    assert table["score"].to_pylist() == pytest.approx(gaussian_filter(table["rating"].to_numpy(), 10))
    assert next(len(prompt.images) for prompt in engine.prompts if "short phrases" in prompt.text) == 180

    (incident,) = results.incidents
    assert incident.start_s < 18 and incident.end_s > 30 and [*incident.tags] == ["a shove"]
    assert [box.x1 for box in incident.boxes] == [0.1] * 4
    final = engine.prompts[-1]
    assert len(final.images) == 16 and "suggests: a shove" in final.text and "Red boxes" in final.text
    boxed = {level_of(image) for image in engine.encoded if (image == (255, 0, 0)).all(-1).any()}
    assert sum(image.tokens[0, 0] in np.float32([*boxed]) for image in final.images) == 4
    assert (results.summary.abnormal, results.summary.description) == (True, "The whole story.")


async def test_doubtful_captions_are_rated_again_with_the_tags(tmp_path):
    engine = captioner(lambda text: 9 if HINT in text else 1.05)  # Rated about 0.5, and about 0 with the tags.
    results = await analyze(service(engine, "paper-urf"), video(tmp_path / "v.mp4", [0.5] * 2))
    assert results.decisions[0].margins["rating"] == pytest.approx(0.5, abs=0.05)
    assert results.decisions[0].score < 0.01
    assert not any(prompt.json_schema for prompt in engine.prompts), "the surrogate's gate keeps the localizer out"
    assert (results.summary.abnormal, results.summary.description) == (False, "The whole story.")


async def test_clips_on_a_grid_encode_each_frame_once(tmp_path):
    engine = captioner(lambda _: 9)
    host = service(engine, "gpu", {"captions": {"every_s": 1}}, scorer="captions")
    results = await analyze(host, video(tmp_path / "v.mp4", [-3] * 10), scores_only=True)
    assert (len(results.decisions), len(engine.encoded)) == (20, 11)


@pytest.mark.parametrize("scorer", ["propositions", "captions"])
async def test_frames_in_memory_do_not_grow_with_length(tmp_path, scorer, monkeypatch):
    def tracked(*fields):
        sample = Sample(*fields)
        alive[id(sample)] = sample
        return sample

    # Not through gc.get_objects(), which breaks a tuple that another thread is building.
    engine, counts, alive = ScriptedEngine(), [], weakref.WeakValueDictionary()
    monkeypatch.setattr("keenwatch.video.sampler.Sample", tracked)
    host = service(engine, scorer=scorer)
    path = video(tmp_path / "v.mp4", [3, 3, -3, -3, -3] * 160, fps=2)
    steps = itertools.count()
    async for event in host.recording(pb.StreamOptions(stream="v"), path):
        if (event.HasField("decision") or event.HasField("progress")) and next(steps) % 190 == 189:
            engine.prompts.clear()
            gc.collect()
            counts.append(len(alive))
    assert len(counts) >= 2 and 0 < max(counts) < 250


@pytest.mark.parametrize(("profile", "kind"), [("paper-urf", "qwen2_5_vl"), ("gpu", "qwen3_5")])
async def test_the_gpu_profiles_run_on_their_architectures(tmp_path, profile, kind):
    models = {"scoring": str(tiny_models.build(kind, tmp_path / kind))}
    if profile == "paper-urf":
        models["rating"] = str(tiny_models.build("llama", tmp_path / "llama"))
    tuning = {"models": models, "captions": {"max_tokens": 4}, "review": {"describe_tokens": 4}}
    settings = load_settings(profile=profile, tuning=tuning, sensitivity=3)
    resolved = settings.resolved_profile()
    results = await analyze(Service(settings, resolved, local_stages(resolved)), video(tmp_path / "v.mp4", [0, 1]))
    assert results.decisions[-1].end_s == 4
    assert len(results.summary.refined_scores) == len(results.decisions)
    assert all(0 < decision.probability < 1 for decision in results.decisions)


async def test_the_low_latency_profile_decides_every_second_on_four_frames(tmp_path):
    host = service(engine := ScriptedEngine(), profile="paper-parsee-low-latency")
    results = await analyze(host, video(tmp_path / "v.mp4", [-1, -1], fps=30), scores_only=True)
    assert [round(d.end_s - d.start_s, 2) for d in results.decisions[:3]] == [1, 1, 1]
    assert host.profile.window.frames == 4 and len(engine.encoded) == 13
