"""What Ray's processes keep of the user's home, and that they ignore the user's proxy."""

import json
import os
import subprocess
import sys

from cameras import HttpCamera
from keenwatch_client import Client
from peers import WebServer, wait_for
from processes import keenwatch, scored_since, scripted_serving

AS_RAY_STARTS_IT = """
import subprocess, sys
from pathlib import Path
from keenwatch.core.isolation import isolate_ray
isolate_ray(Path(sys.argv[1]))
subprocess.run([sys.executable, "-c", sys.argv[2]], check=True)
"""
REPORT = """
import json, os, site
from keenwatch.core.isolation import from_home
print(json.dumps({**os.environ, "packages": site.getusersitepackages(), "tilde": from_home("~/kw")}))
"""


def test_a_private_home_keeps_the_users_packages_and_caches(tmp_path):
    user, private = tmp_path / "user", tmp_path / "private"
    private.mkdir()
    env = {"HOME": str(user), "PYTHONPATH": os.pathsep.join(sys.path), "CUDA_CACHE_PATH": "/chosen"}
    seen = json.loads(subprocess.check_output([sys.executable, "-c", AS_RAY_STARTS_IT, private, REPORT], env=env))
    assert seen["HOME"] == str(private) and (private / "ray_bootstrap_config.yaml").exists() and not user.exists()
    assert seen["packages"].startswith(f"{user}/.local/lib/") and seen["tilde"] == f"{user}/kw"
    caches = [seen[name] for name in ("XDG_CACHE_HOME", "TRITON_HOME", "FLASHINFER_WORKSPACE_BASE", "CUDA_CACHE_PATH")]
    assert caches == [f"{user}/.cache", str(user), str(user), "/chosen"]


class Proxy(WebServer):
    """It notes every connection, and serves none."""

    def __init__(self):
        super().__init__()
        self.callers = []
        self._server.verify_request = lambda _, address: self.callers.append(address)


def test_a_server_its_camera_and_its_clients_work_with_a_proxy_set(tmp_path):
    with Proxy() as proxy, HttpCamera() as camera:
        env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        env |= dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), proxy.url.rstrip("/"))
        with scripted_serving(tmp_path, env=env) as server, Client(server.address) as client:
            added = keenwatch("cameras", "add", "door", camera.url, "--server", server.address, env=env)
            assert added.returncode == 0, added.stderr
            wait_for(lambda: scored_since(client, "door", 0))
        assert not proxy.callers
