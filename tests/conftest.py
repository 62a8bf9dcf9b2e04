import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["peers", "hosted", "model_servers"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("KEENWATCH_TEST_DATA")
    if not folder:
        pytest.skip("KEENWATCH_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def smolvlm():
    """The real model in float32, loaded once."""
    from keenwatch.config.loading import load_profile
    from keenwatch.models.loading import load_engine

    return load_engine(load_profile("cpu").models.scoring, "float32")


@pytest.fixture(scope="session")
def fire_clip(tmp_path_factory):
    """Quiet for 2 s, then burning for 4."""
    from keenwatch.video.drawn import house_fire
    from keenwatch.video.writer import write_video

    path = tmp_path_factory.mktemp("drawn") / "fire.mp4"
    write_video(path, house_fire(10, quiet_s=2, burning_s=4), 10)
    return path
