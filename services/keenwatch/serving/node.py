"""Run one of Ray's own commands as `keenwatch serve` runs Ray: reporting nothing, and on loopback by default."""

import argparse
import os
import sys
from pathlib import Path

from keenwatch.core.isolation import isolate_ray, keep_ray_token
from keenwatch.serving.environment import tune_node


def main() -> None:
    parser = argparse.ArgumentParser("python -m keenwatch.serving.node", description=__doc__)
    parser.add_argument("--network", action="store_true", help="let Ray listen for other machines")
    parser.add_argument("program", choices=["ray", "serve"])
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    # Not a temporary folder, since `ray start` leaves its processes running.
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "keenwatch", "ray-home")
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    keep_ray_token(home)
    isolate_ray(home, loopback=not given.network)
    tune_node(home)
    beside_python = Path(sys.executable).with_name(given.program)
    os.execvp(beside_python if beside_python.exists() else given.program, [given.program, *given.arguments])


if __name__ == "__main__":
    main()
