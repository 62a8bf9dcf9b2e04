"""A real vLLM inside a Serve replica. docs/models.md says how to set one up on a CPU."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import scripted
import tiny_models
from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.stages.building import local_stages
from processes import free_port

pytestmark = pytest.mark.skipif(not find_spec("vllm"), reason="vLLM is not installed")

SMALL = {"enforce_eager": True, "block_size": 32, "kv_cache_memory_bytes": 2**28, "gpu_memory_utilization": 0.1}


def settings_for(folder, engine, **options):
    models = {"engine": engine, "vllm_options": {**SMALL, "max_model_len": 2048, "max_num_seqs": 4}}
    tuning = {"models": models, "calibration": {"raw_for": "all"}, "review": {"describe_tokens": 4}, "glance": None}
    return load_settings(profile="gpu", model=str(folder / "model"), precision="bfloat16", tuning=tuning, **options)


async def test_the_served_reasoner_agrees_with_transformers_and_hits_its_prefix(tmp_path):
    tiny_models.build("qwen3_5", tmp_path / "model")
    video = scripted.video(tmp_path / "v.mp4", [0, 2])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__, tmp_path], check=True, timeout=900, env=environment)
    served = json.loads((tmp_path / "served.json").read_text())

    settings = settings_for(tmp_path, "transformers")
    profile = settings.resolved_profile()
    local = await scripted.analyze(Service(settings, profile, local_stages(profile)), video, scores_only=True)
    assert served["q2"] == pytest.approx([decision.margins["q2"] for decision in local.decisions], abs=0.1)
    assert len(served["cached"]) == 2 and min(served["cached"]) > served["prefix"] - 16 > 200


def serve_and_ask(folder):
    """In a process of its own, because Ray must be imported after it has been isolated."""
    from keenwatch.serving.launch import running
    from keenwatch_client import Client

    settings = settings_for(folder, "vllm", port=free_port(), http_port=free_port(), data=folder / "data")
    profile = settings.resolved_profile()
    with running(settings):
        with Client(f"127.0.0.1:{settings.port}") as client:
            q2 = [decision.margins["q2"] for decision in client.analyze(folder / "v.mp4").decisions]

        from ray import serve

        from keenwatch.stages.building import loader

        @serve.deployment(ray_actor_options={"num_cpus": 0})
        class Probe:
            def __init__(self):
                self.engine = loader(profile.models)(profile.models.scoring)

            async def __call__(self):
                images = [await self.engine.encode(scripted.picture(n).repeat(4, 0).repeat(4, 1), 0) for n in range(4)]
                prefix = self.engine.prefix(images, 0)
                await prefix.ask(profile.prompts.questions(profile.propositions["q2"]))
                length = len(self.engine.family.chat.opening(4)) + sum(len(image.tokens) - 1 for image in images)
                return {"cached": prefix.cached_tokens, "prefix": length}

        found = serve.run(Probe.bind(), name="probe", route_prefix=None).remote().result()
    (folder / "served.json").write_text(json.dumps({"q2": q2, **found}))


if __name__ == "__main__":
    serve_and_ask(Path(sys.argv[1]))
