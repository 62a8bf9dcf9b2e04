import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from keenwatch.core.errors import InputError
from keenwatch.evaluation import descriptions, judge

TEXT = "a man falls on the floor"


@pytest.fixture
def described(study):
    study.write_scores({"fall": [0.0, 1.0], "calm": [0.0]}, description=TEXT)
    Path("references.csv").write_text(f"video,description\nfall,{TEXT}\ncalm,nothing happens here today\n")
    return lambda *options: study.report("--descriptions", "references.csv", *options)


@pytest.fixture
def endpoint(monkeypatch):
    """An OpenAI-compatible server on loopback that gives the (status, content) answers queued on it."""
    answers, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.path, self.headers["Authorization"], body))
            status, content = answers.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(judge, "_RETRY_WAITS_S", (0,))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        options = ["--judge-url", f"http://127.0.0.1:{server.server_port}/v1", "--judge-model", "rater"]
        yield SimpleNamespace(options=options, answers=answers, requests=requests)
        server.shutdown()


def rating(value):
    return json.dumps({"reasonability": value, "detail": value / 2, "consistency": 1})


def test_one_exact_and_one_unrelated_description_score_half_of_each_maximum(described):
    measured = described()["descriptions"]
    assert [measured[name] for name in ("videos", "bleu", "rouge_l", "cider")] == pytest.approx([2, 2, 0.5, 5])


def test_meteor_is_left_out_with_a_note_when_wordnet_is_missing(described, monkeypatch):
    def missing():
        raise LookupError

    monkeypatch.setitem(vars(descriptions), "wordnet", SimpleNamespace(ensure_loaded=missing))
    report = described()
    assert report["descriptions"]["meteor"] is None
    assert "WordNet" in report["notes"][0]


def test_meteor_counts_synonyms(described, monkeypatch):
    def synsets(word):
        return [SimpleNamespace(lemmas=lambda: [SimpleNamespace(name=lambda: "ground")])] if word == "floor" else []

    monkeypatch.setitem(vars(descriptions), "wordnet", SimpleNamespace(ensure_loaded=lambda: None, synsets=synsets))
    Path("references.csv").write_text("video,description\nfall,a man falls on the ground\ncalm,\n")
    assert described()["descriptions"]["meteor"] == pytest.approx(1 - 0.5 / 6**3)


def test_a_reference_needs_a_description(study, described):
    study.write_scores({"fall": [0.0, 1.0], "calm": [0.0]})
    with pytest.raises(InputError, match="no description of calm, fall"):
        described()


def test_the_judge_rates_each_pair_and_outlasts_a_rate_limit(described, endpoint, monkeypatch):
    monkeypatch.setenv("KEENWATCH_JUDGE_API_KEY", "test-key")
    Path("prompt.txt").write_text("Rate it.")
    endpoint.answers += [(429, ""), (200, f"```json\n{rating(1)}\n```"), (200, rating(0.5))]
    report = described(*endpoint.options, "--judge-prompt", "prompt.txt")
    assert report["judge"] == {"reasonability": 0.75, "detail": 0.375, "consistency": 1}
    path, authorization, body = endpoint.requests[-1]
    assert (path, authorization, body["model"]) == ("/v1/chat/completions", "Bearer test-key", "rater")
    assert body["messages"][0]["content"] == "Rate it."
    assert json.loads(body["messages"][1]["content"])["reference"] == "nothing happens here today"


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([(401, "")], "answered 401"),
        ([(503, ""), (503, "")], "answered 503"),
        ([(200, "Very good.")], "no three ratings from 0 to 1 for fall"),
        ([(200, None)], "no three ratings"),
        ([(200, rating(8))], "no three ratings"),
    ],
)
def test_a_failing_judge_is_named(described, endpoint, answers, message):
    endpoint.answers += answers
    with pytest.raises(InputError, match=message):
        described(*endpoint.options)
