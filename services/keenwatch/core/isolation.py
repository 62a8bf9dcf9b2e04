"""Keep Ray and vLLM on this machine. Left alone, both contact outside addresses and listen on every interface.

Every start of either goes through here first. `serving/hooks.py` covers the listeners that no setting reaches.
"""

import os
import re
import site
import sys
from contextlib import suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"

_USER_HOME = "_KEENWATCH_USER_HOME"
# Without these variables, each of these caches would be made again in the private home at every start.
_CACHES = {
    "XDG_CACHE_HOME": ".cache",  # Models, and what torch and vLLM compile.
    "TRITON_HOME": "",
    "FLASHINFER_WORKSPACE_BASE": "",
    "CUDA_CACHE_PATH": ".nv/ComputeCache",
}


def from_home(path: str) -> str:
    """Replace a leading ~ with the user's own home, even in Ray's processes, which have a private one."""
    return re.sub(r"^(file://)?~(?=/|$)", lambda _: str(_user_home()), path)


def _user_home() -> Path:
    return Path(os.environ.get(_USER_HOME) or Path.home())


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
    _keep_user_folders()
    _bypass_proxies()
    os.environ.update(
        HOME=str(home),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL=f"http://{LOOPBACK}:9/",  # One report can be sent even with statistics off.
        # On Linux too, 0 stops Ray swapping loopback for a public address.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0" if loopback else "1",
        HF_HUB_DISABLE_TELEMETRY="1",
    )


def _keep_user_folders() -> None:
    os.environ[_USER_HOME] = str(_user_home())
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())  # Where `pip install --user` puts packages.
    for variable, folder in _CACHES.items():
        os.environ.setdefault(variable, str(_user_home() / folder))


def _bypass_proxies() -> None:
    """Ray's processes call one another by IP address. Downloads still go through the user's proxy."""
    general = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    for variable, added in {"no_grpc_proxy": "localhost,0.0.0.0/0,::/0", "no_proxy": f"localhost,{LOOPBACK}"}.items():
        if (own := os.environ.get(variable) or general) != "*":  # It means every host only while it stands alone.
            os.environ[variable] = f"{own},{added}" if own else added
