"""What users install: the server's wheel, and the client on its own."""

import asyncio
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from scripted import video

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def tracked():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return run("git", "ls-files", cwd=ROOT).splitlines()


def test_the_servers_wheel_holds_every_file_of_both_packages(tracked, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    packaged = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    sources = ("services/keenwatch/", "clients/python/keenwatch_client/")
    wanted = {
        name.removeprefix("services/").removeprefix("clients/python/") for name in tracked if name.startswith(sources)
    }
    assert wanted <= packaged


async def test_the_client_alone_works_without_torch_or_ray(host, tmp_path):
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    install = ["-m", "pip", "--python", python, "install", "--no-compile", "--constraint", ROOT / "constraints.txt"]
    await asyncio.to_thread(run, sys.executable, *install, ROOT / "clients/python")
    program = f"""
import importlib.util
from keenwatch_client import Client
assert not any(map(importlib.util.find_spec, ["torch", "ray", "keenwatch"]))
with Client({host.address!r}) as client:
    print(len(client.analyze({str(video(tmp_path / "v.mp4", [-3, 3, -3]))!r}).incidents_polars()))
"""
    assert await asyncio.to_thread(run, python, "-I", "-c", program) == "1\n"
