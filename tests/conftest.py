import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["peers", "hosted", "model_servers"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

# Tests run two at a time, and a thread that spins while it waits takes the other test's core.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")
_WITH_REAL_MODELS = {
    *("accuracy", "configs", "console_on_ray", "fire_to_phone", "folder_search", "real_clips", "real_model"),
    *("reviewer", "server", "siglip", "smolvlm", "whole_system", "xclip"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests stay together, and no two real models run at once."""
    for item in items:
        name = item.path.stem.removeprefix("test_")
        item.add_marker(pytest.mark.xdist_group("real models" if name in _WITH_REAL_MODELS else name))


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
