"""A real cluster, a real Prometheus, and an OTLP receiver."""

import json
import os
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml
from opentelemetry.sdk.trace import TracerProvider

from cameras import HttpCamera
from collector import Collector
from keenwatch_client import Client, Frame
from peers import Process, Receiver, program, wait_for
from processes import free_port, keenwatch, scripted_serving
from scripted import pictures

INFRA = Path(__file__).parents[2] / "infra"
TOKEN = "the-token-of-the-telemetry-tests"
STAGE_S = 0.2
SERVICES = {f"keenwatch-{stage}" for stage in ("coordinator", "encoder", "reasoner", "localizer", "describer")}


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    collector = Collector()
    env = {**os.environ, "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "200"}
    with Receiver() as hook, HttpCamera() as camera:
        settings = {"token": TOKEN, "webhooks": hook.settings, "cameras": {"gate": {"url": camera.url}}}
        with (
            scripted_serving(
                tmp_path_factory.mktemp("s"), settings, env=env, encode_s=STAGE_S, ask_s=STAGE_S
            ) as server,
            Client(server.address, token=TOKEN) as client,
        ):
            with TracerProvider().get_tracer("caller").start_as_current_span("call") as call:
                events = push_an_incident(client)
            trace = format(call.get_span_context().trace_id, "032x")
            wait_for(lambda: collector.of(trace, "review") and collector.of(trace, "deliver"))
            yield SimpleNamespace(server=server, client=client, collector=collector, trace=trace, events=events)
    collector.server.stop(None)


def push_an_incident(client):
    frames = (Frame(index / 2, image) for index, image in enumerate(pictures([-3, 3, 3, -3])))
    return list(client.frame_events("door", frames))


def test_the_callers_trace_reaches_all_five_stages_the_store_and_delivery(system):
    wait_for(lambda: {span.service for span in system.collector.of(system.trace)} == SERVICES)
    names = {span.name for span in system.collector.of(system.trace)}
    assert {
        "decision",
        "decode",
        "queue",
        "Encoder.match",
        "Encoder.encode",
        "Reasoner.score",
        "SEE",
        "store",
        "deliver",
    } <= names
    assert {"review", "Describer.tag", "Localizer.locate", "Describer.describe"} <= names
    assert all(system.trace in event.cause.traceparent for event in system.events if event.HasField("decision"))


def test_a_decisions_steps_add_up_to_its_delay(system):
    spans, decisions = system.collector.of(system.trace), system.collector.of(system.trace, "decision")
    causes = [event.cause for event in system.events if event.HasField("decision")]
    assert sorted(d.start_s for d in decisions) == pytest.approx([cause.arrived_s for cause in causes], abs=1e-3)
    steps = [s for s in spans if s.parent in {d.id for d in decisions} and s.name not in ("store", "deliver")]
    assert sum(step.seconds for step in steps) == pytest.approx(sum(d.seconds for d in decisions), rel=0.05)


def test_each_decision_of_a_camera_is_a_trace_of_its_own(system):
    def own():
        return [span for span in system.collector.spans if span.name == "decision" and span.trace != system.trace]

    wait_for(lambda: len(own()) >= 3)
    decisions = own()
    assert len({span.trace for span in decisions}) == len(decisions)
    assert not any(span.parent for span in decisions)


def test_status_shows_the_metrics(system):
    done = keenwatch("status", "--server", system.server.address, env={**os.environ, "KEENWATCH_TOKEN": TOKEN})
    rows = {line.split()[0]: line.split()[1:] for line in done.stdout.splitlines() if line.strip()}
    assert done.returncode == 0
    assert rows["Cameras"] == ["1", "online"] and rows["Incidents"] == ["1"] and rows["database"][-1] == "ok"
    replicas, _, calls, failed, mean_s, *_ = rows["Encoder"]
    assert (replicas, failed) == ("1", "0") and int(calls) >= 4 and float(mean_s) > 0
    assert float(rows["Reasoner"][4]) >= STAGE_S / 2


def test_prometheus_scrapes_it_and_every_dashboard_query_has_data(system, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    config = yaml.safe_load((INFRA / "prometheus/prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "1s"}
    config["rule_files"] = [str(INFRA / "prometheus" / name) for name in config["rule_files"]]
    (job,) = config["scrape_configs"]
    job["authorization"]["credentials_file"] = str(tmp_path / "token")
    job["static_configs"] = [{"targets": [httpx.URL(system.server.console).netloc.decode()]}]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    port = free_port()
    options = [f"--config.file={tmp_path}/config.yaml", f"--storage.tsdb.path={tmp_path}/metrics"]

    def values(query):
        query = query.replace("$__rate_interval", "5m")
        reply = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query}, trust_env=False)
        rows = reply.json()["data"]["result"] if reply.is_success else []
        return [row["value"][1] for row in rows if row["value"][1] != "NaN"]

    with Process(port, [program("prometheus"), *options, f"--web.listen-address=127.0.0.1:{port}"]):
        wait_for(lambda: values("up") == ["1"])
        push_an_incident(system.client)
        panels = json.loads((INFRA / "grafana/dashboard.json").read_text())["panels"]
        empty, deadline = [target["expr"] for panel in panels for target in panel["targets"]], time.monotonic() + 60
        while empty := [query for query in empty if not values(query)]:
            assert time.monotonic() < deadline, empty
            time.sleep(0.5)
        assert values("sum(keenwatch_replicas)") == ["5"]
    assert httpx.get(f"{system.server.console}metrics", trust_env=False).status_code == 401


def test_promtool_accepts_the_rules_and_they_fire():
    rules, cases = INFRA / "prometheus/rules.yaml", Path(__file__).with_name("rule_cases.yaml")
    for arguments in (["check", "rules", rules], ["test", "rules", cases]):
        done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
