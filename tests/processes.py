"""Run the real command, and a real server."""

import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

KEENWATCH = [sys.executable, "-m", "keenwatch"]


def keenwatch(*arguments, **options):
    return subprocess.run([*KEENWATCH, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Server:
    address: str
    process: psutil.Process
    data: Path
    trace: Path | None
    """Every address that any of its processes has used, where strace is installed."""

    def processes(self):
        return [self.process, *self.process.children(recursive=True)]

    def kill(self):
        """kill -9 of every process."""
        everything = self.processes()
        for process in everything:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(everything, 5)

    def interrupt(self):
        """Ctrl-C. Returns the processes that are left."""
        everything = self.processes()
        self.process.send_signal(signal.SIGINT)
        _, alive = psutil.wait_procs(everything, 60)
        return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@contextmanager
def serving(folder, *arguments, traced=False, env=None, port=None):
    port, trace = port or free_port(), folder / "strace.log" if traced and shutil.which("strace") else None
    command = [*KEENWATCH, "serve", "--port", port, "--http-port", free_port(), "--data", folder / "data", *arguments]
    if trace:
        calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
        command = [
            "strace",
            "-f",
            "--seccomp-bpf",
            "-qq",
            "-s0",
            "-e",
            "signal=none",
            "-e",
            calls,
            "-o",
            trace,
            *command,
        ]
    with (folder / "serve.log").open("w") as log:
        started = subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=log, text=True, env=env)
    process = psutil.Process(started.pid)
    try:
        ready = next((line for line in started.stdout if line.startswith("ready")), None)
        assert ready, (folder / "serve.log").read_text()
        server = Server(f"127.0.0.1:{port}", process.children()[0] if trace else process, folder / "data", trace)
        yield server
        with suppress(psutil.NoSuchProcess):
            server.interrupt()
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        started.communicate()
