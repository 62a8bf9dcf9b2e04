"""Run the real command, and a real server."""

import ipaddress
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import grpc
import psutil

KEENWATCH = [sys.executable, "-m", "keenwatch"]
_TESTS = Path(__file__).absolute().parent


def keenwatch(*arguments, **options):
    return subprocess.run([*KEENWATCH, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def replica_pids(processes, deployment):
    """Of "Coordinator", "Encoder", "Reasoner", "Localizer" or "Describer", those still starting included."""
    pids = []
    for process in processes:
        with suppress(psutil.Error):
            if f"ServeReplica:keenwatch:{deployment}" in " ".join(process.cmdline()):
                pids.append(process.pid)
    return sorted(pids)


def kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, 5)


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def listeners(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [s.laddr for s in process.net_connections() if s.status == psutil.CONN_LISTEN]
    return found


def under_strace(trace, command):
    """Writes every address that the command's processes use to `trace`, where strace is installed."""
    options = "-f --seccomp-bpf -qq -s0 -e signal=none -e trace=connect,bind,sendto,sendmsg,sendmmsg -o"
    return ["strace", *options.split(), trace, *command] if shutil.which("strace") else command


def outward_calls(trace):
    calls = [line for line in trace.read_text().splitlines() if "AF_INET" in line]
    assert len(calls) > 50
    return [c for c in calls if not all(map(is_loopback, re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', c)))]


def scored_since(client, stream, since_s):
    """False too while the server cannot answer."""
    with suppress(grpc.RpcError):
        rows = client.decisions(stream=stream, since_s=since_s)
        return any(row.decision.status == row.decision.STATUS_SCORED for row in rows)


def with_tests_on_path(env=None):
    env = env or os.environ
    return {**env, "PYTHONPATH": os.pathsep.join(filter(None, [str(_TESTS), env.get("PYTHONPATH")]))}


@dataclass
class Server:
    address: str
    console: str
    """Its URL, which ends in a slash."""
    process: psutil.Process
    data: Path
    trace: Path | None
    """Every address that any of its processes has used, where strace is installed."""

    def processes(self):
        return [self.process, *self.process.children(recursive=True)]

    def kill(self):
        """kill -9 of every process."""
        kill_all(self.processes())

    def replicas(self, deployment):
        return replica_pids(self.processes(), deployment)

    def interrupt(self):
        """Ctrl-C. Returns the processes that are left."""
        everything = self.processes()
        self.process.send_signal(signal.SIGINT)
        _, alive = psutil.wait_procs(everything, 60)
        return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@contextmanager
def serving(folder, *arguments, traced=False, env=None, port=None, program=KEENWATCH):
    port, trace = port or free_port(), folder / "strace.log" if traced and shutil.which("strace") else None
    command = [*program, "serve", "--port", port, "--http-port", free_port(), "--data", folder / "data", *arguments]
    if trace:
        command = under_strace(trace, command)
    with (folder / "serve.log").open("w") as log:
        started = subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=log, text=True, env=env)
    process = psutil.Process(started.pid)
    try:
        ready = next((line for line in started.stdout if line.startswith("ready")), None)
        assert ready, (folder / "serve.log").read_text()
        address, console = re.search(r"on (\S+), console at (\S+)", ready).groups()
        server = Server(address, console, process.children()[0] if trace else process, folder / "data", trace)
        yield server
        with suppress(psutil.NoSuchProcess):
            server.interrupt()
    finally:
        with suppress(psutil.NoSuchProcess):
            kill_all([*process.children(recursive=True), process])
        started.communicate()


def scripted_program(folder, settings=None, *, always_asks=False, **stages):
    """The command, and the options of `serve`, that put scripted models behind a real server.

    With `always_asks`, the glance's gate is open, so that even a calm picture gives the Reasoner work.
    """
    from keenwatch.config.loading import load_profile, merged

    def stand_in(model):
        """A folder of the same name has the same baselines, and nothing is downloaded for it."""
        (path := folder / Path(model).name).mkdir(exist_ok=True)
        return path

    shipped = load_profile("cpu")
    tuning = {name: {"model": stand_in(tier.model)} for name, tier in shipped.phrase_tiers.items()}
    if always_asks:
        tuning = merged(tuning, {"glance": {"gate": -99}, "questions": {"pacing": None}}, remove=False)
    config = {"profile": "cpu", "model": stand_in(shipped.models.scoring), "tuning": tuning}
    config = merged(config, settings or {}, remove=False)
    (folder / "scripted.yaml").write_text(json.dumps(config, default=str))
    return [sys.executable, _TESTS / "scripted_server.py", json.dumps(stages)], ["--config", folder / "scripted.yaml"]


def scripted_serving(folder, settings=None, *, traced=False, env=None, port=None, **stages):
    """`serving` on real Ray with no model. `settings` is the config file, and `stages` are `Timing`'s fields."""
    program, options = scripted_program(folder, settings, **stages)
    return serving(folder, *options, traced=traced, env=with_tests_on_path(env), port=port, program=program)
