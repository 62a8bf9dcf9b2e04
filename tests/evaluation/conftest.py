import json
from pathlib import Path

import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from keenwatch.cli.evaluate import evaluate


class Study:
    """A results folder and its labels: at 10 fps, `fall` is abnormal from 2.0 to 3.9 s, and scored perfectly."""

    def __init__(self):
        self.folder = Path("results")
        self.folder.mkdir()
        self.write_scores({"a/fall.mp4": [-1.0, 3.0, -1.0], "b/calm.mp4": [-2.0, -2.0]})
        self.write_labels("a/fall.mp4,fall,2,3.9", "b/calm.mp4,normal,,")

    def write_scores(self, scores, **details):
        rows = [
            {"stream": stream, "start_s": 2.0 * index, "end_s": 2.0 * index + 2, "score": score}
            for stream, values in scores.items()
            for index, score in enumerate(values)
        ]
        pl.DataFrame(rows).write_parquet(self.folder / "decisions.parquet")
        videos = [{"stream": name, "fps": 10.0, "frames": 20 * len(row), **details} for name, row in scores.items()]
        pl.DataFrame(videos).write_parquet(self.folder / "videos.parquet")

    def write_labels(self, *rows):
        Path("labels.csv").write_text("\n".join(["video,label,start_s,end_s", *rows]))

    def write_incidents(self, *incidents):
        (self.folder / "incidents.jsonl").write_text("".join(json.dumps(each) + "\n" for each in incidents))

    def run(self, *options, labels="labels.csv"):
        app = typer.Typer()
        app.command()(evaluate)
        result = CliRunner().invoke(app, [str(self.folder), "--labels", labels, *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def report(self, *options, labels="labels.csv"):
        return json.loads(self.run("--json", *options, labels=labels))


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Study()
