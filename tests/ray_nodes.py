"""A Ray cluster of two nodes on this machine's loopback. As a script, it runs them until it is killed."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from processes import kill_all, with_tests_on_path


@dataclass
class Nodes:
    address: str
    env: dict
    """For whatever joins them."""
    home: Path
    owner: psutil.Process
    worker: psutil.Process

    def processes(self):
        return [self.owner, *self.owner.children(recursive=True)]

    def on_worker(self):
        return [self.worker, *self.worker.children(recursive=True)]


@contextmanager
def two_nodes():
    env = with_tests_on_path(os.environ | {"RAY_AUTH_TOKEN": os.urandom(16).hex()})
    with tempfile.TemporaryDirectory(prefix="kw", ignore_cleanup_errors=True) as home:
        env["RAY_TMPDIR"] = home
        owner = psutil.Popen([sys.executable, __file__, home], stdout=subprocess.PIPE, text=True, env=env, cwd=home)
        try:
            address, worker = json.loads(next(line for line in owner.stdout if line.startswith('["')))
            yield Nodes(address, env, Path(home), owner, psutil.Process(worker))
        finally:
            kill_all([*owner.children(recursive=True), owner])
            owner.stdout.close()


if __name__ == "__main__":
    from keenwatch.core.isolation import LOOPBACK, isolate_ray
    from keenwatch.serving.environment import tune_node

    isolate_ray(Path(sys.argv[1]))
    tune_node(Path(sys.argv[1]))
    from ray.cluster_utils import Cluster

    cluster, node = Cluster(), {"node_ip_address": LOOPBACK, "num_cpus": 2, "dashboard_agent_listen_port": 0}
    cluster.add_node(**node, include_dashboard=False)
    (raylet,) = cluster.add_node(**node).all_processes["raylet"]
    print(json.dumps([cluster.address, raylet.process.pid]), flush=True)
    threading.Event().wait()
