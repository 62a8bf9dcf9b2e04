"""Evidence on a real S3-compatible server."""

import json

import fsspec
import httpx
import pytest

from keenwatch.store.evidence import EvidenceFolder
from peers import Process, program
from processes import free_port

ADMIN, LIMITED = ({"key": name, "secret": f"{name}-secret"} for name in ("admin", "limited"))


class SeaweedFs(Process):
    """The limited user may touch only `site/keenwatch/`."""

    def __init__(self, folder):
        actions = [
            ["Admin", "Read", "List", "Write"],
            [f"{each}:site/keenwatch/*" for each in ("Read", "Write", "List")],
        ]
        users = [
            {
                "name": user["key"],
                "credentials": [{"accessKey": user["key"], "secretKey": user["secret"]}],
                "actions": a,
            }
            for user, a in zip((ADMIN, LIMITED), actions, strict=True)
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": users}))
        parts = ("master", "volume", "filer", "s3")
        ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        options = {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.config": folder / "s3.json", **ports}
        options |= {"master.volumeSizeLimitMB": 8, "master.telemetry": "false", "s3.port.iceberg": 0}
        self.url = f"http://127.0.0.1:{ports['s3.port']}"
        arguments = [f"-{name}={value}" for name, value in options.items()]
        super().__init__(ports["s3.port"], [program("weed"), "server", "-s3", *arguments], cwd=folder)

    stop_signal = 9

    def _answers(self):
        return super()._answers() and httpx.get(f"{self.url}/status", trust_env=False).is_success


async def test_evidence_needs_no_right_beyond_its_own_prefix(tmp_path, monkeypatch):
    pytest.importorskip("s3fs")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with SeaweedFs(tmp_path) as server:
        fsspec.filesystem("s3", endpoint_url=server.url, **ADMIN).mkdir("site")
        variables = {
            "ENDPOINT_URL": server.url,
            "ACCESS_KEY_ID": LIMITED["key"],
            "SECRET_ACCESS_KEY": LIMITED["secret"],
        }
        for name, value in variables.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        with pytest.raises(PermissionError):
            fsspec.filesystem("s3").makedirs("site/keenwatch/day", exist_ok=True)
        folder = EvidenceFolder("s3://site/keenwatch")
        await folder.write("day/a.jpg", b"picture")
        assert await folder.read("day/a.jpg") == b"picture"
        await folder.delete(["day/a.jpg", "day/never.jpg"])
        assert await folder.read("day/a.jpg") is None
