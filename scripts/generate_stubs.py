"""Generate the gRPC stubs into the client package. With --check, fail if the committed ones differ."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
TARGET = ROOT / "clients/python/keenwatch_client/v1"


def generate() -> dict[str, str]:
    plugin = Path(sys.executable).with_name("protoc-gen-mypy")
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"--{kind}_out={folder}" for kind in ("python", "grpc_python", "mypy")]
        command = [sys.executable, "-m", "grpc_tools.protoc", "-Iprotos", f"--plugin={plugin}", *outputs]
        subprocess.run([*command, "protos/keenwatch/v1/keenwatch.proto"], cwd=ROOT, check=True)
        # protoc names Python modules after the proto's path, but `keenwatch` is the server's package.
        return {
            path.name: path.read_text()
            .replace("from keenwatch.v1 import", "from keenwatch_client.v1 import")
            .replace("'keenwatch.v1.keenwatch_pb2'", "'keenwatch_client.v1.keenwatch_pb2'")
            for path in Path(folder, "keenwatch/v1").iterdir()
        }


if __name__ == "__main__":
    for name, text in generate().items():
        if "--check" not in sys.argv:
            (TARGET / name).write_text(text)
        elif (TARGET / name).read_text() != text:
            sys.exit(f"{name} is out of date: run make generate")
