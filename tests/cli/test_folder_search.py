"""`keenwatch search --in`, with the real models."""

import json
import subprocess

from keenwatch.video.drawn import house_fire
from keenwatch.video.pictures import from_jpeg
from keenwatch.video.writer import write_video
from processes import KEENWATCH


def test_flames_finds_the_fire_in_what_analyze_wrote(tmp_path):
    def keenwatch(*arguments):
        return subprocess.run([*KEENWATCH, *arguments], cwd=tmp_path, check=True, capture_output=True).stdout

    write_video(tmp_path / "house.mp4", house_fire(2, quiet_s=6, burning_s=4), 2)
    keenwatch("analyze", "house.mp4", "--out", "out", "--profile", "cpu", "--scores-only")
    best, *_ = map(json.loads, keenwatch("search", "flames", "--in", "out", "--pictures", "hits").splitlines())
    incident = json.loads((tmp_path / "out/incidents.jsonl").read_text())
    assert (best["stream"], best["incident_id"]) == ("house.mp4", incident["id"]) and best["start_s"] >= 6
    assert from_jpeg((tmp_path / best["picture"]).read_bytes()).size
