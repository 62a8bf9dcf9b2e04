import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import trustme

from hosted import hosted
from peers import program
from scripted import video

ROOT = Path(__file__).parents[2]
TOKEN = "the-token-of-this-test"


async def test_the_node_example_is_generated_from_the_protos_and_analyses_a_video(tmp_path):
    node, npm, example = program("node"), program("npm"), tmp_path / "clients/node"
    shutil.copytree(ROOT / "clients/node", example, ignore=shutil.ignore_patterns("node_modules", "generated"))
    shutil.copytree(ROOT / "protos", tmp_path / "protos")
    quiet = os.environ | {"npm_config_update_notifier": "false"}
    for arguments in (["install", "--no-audit", "--no-fund"], ["run", "generate"]):
        subprocess.run([npm, *arguments], cwd=example, env=quiet, check=True)

    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    secure = {"token": TOKEN, "tls": {"certificate": pem, "key": pem}, "server_ca": ca}
    recording = video(tmp_path / "yard.mp4", [-3, 3])

    async def run(server, **variables):
        options = {"cwd": example, "env": os.environ | variables, "capture_output": True, "text": True, "timeout": 90}
        return await asyncio.to_thread(subprocess.run, [node, "analyze.js", recording, server], **options)

    async with hosted(tmp_path / "plain", quick=False) as host:
        plain = await run(f"http://{host.address}")
    lines = plain.stdout.splitlines()
    assert plain.returncode == 0, plain.stderr
    assert [line[:-1] for line in lines[:2]] == ["decision 0.0-2.0 s: 0.0", "decision 2.0-4.0 s: 0.9"]
    assert lines[-2].startswith("incident 2.0-4.0 s reviewed: [") and lines[-1] == "abnormal"

    async with hosted(tmp_path / "secure", quick=False, **secure) as host:
        admitted = await run(f"https://{host.address}", NODE_EXTRA_CA_CERTS=str(ca), KEENWATCH_TOKEN=TOKEN)
        refused = await run(f"https://{host.address}", NODE_EXTRA_CA_CERTS=str(ca))
    assert admitted.stdout == plain.stdout
    assert refused.returncode == 1 and "needs its token" in refused.stderr
