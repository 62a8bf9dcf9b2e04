"""Keep Ray and vLLM on this machine. Left alone, both contact outside addresses and listen on every interface.

Every start of either goes through here first. `serving/hooks.py` covers the listeners that no setting reaches.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"


def isolate_vllm() -> None:
    os.environ.update(VLLM_NO_USAGE_STATS="1", DO_NOT_TRACK="1", VLLM_HOST_IP=LOOPBACK)
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")


def keep_ray_token(home: Path) -> None:
    """Before `isolate_ray`, for a cluster that others join: its token stays in the user's own `~/.ray`."""
    with suppress(OSError):
        (own := Path.home() / ".ray").mkdir(mode=0o700, exist_ok=True)
        (home / ".ray").symlink_to(own)


def isolate_ray(home: Path, *, loopback: bool = True) -> None:
    """Set up this process, and so the ones that Ray starts from it. `home` is a private folder.

    Without `loopback`, Ray listens on the network, as a cluster of several machines needs. It still reports nothing.
    """
    if "ray" in sys.modules:
        raise RuntimeError("Ray reads these settings when it is imported, so it must be imported afterwards")
    isolate_vllm()
    # Ray asks cloud metadata addresses, whatever its usage settings say, unless this file is in its HOME.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))  # Models stay in the user's own cache.
    os.environ.update(
        HOME=str(home),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL=f"http://{LOOPBACK}:9/",  # One report can be sent even with statistics off.
        # On Linux too, 0 stops Ray swapping loopback for a public address.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0" if loopback else "1",
        HF_HUB_DISABLE_TELEMETRY="1",
    )
