import re

from keenwatch.outputs.chart import Chart
from keenwatch.outputs.report import write_report
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import analyze, service, video


def decision(start_s, probability=0.25, status=pb.Decision.STATUS_SCORED, **margins):
    return pb.Decision(start_s=start_s, end_s=start_s + 1, probability=probability, status=status, margins=margins)


def test_the_curve_breaks_where_nothing_was_scored():
    chart = Chart([decision(0), decision(1, 1), decision(2, status=pb.Decision.STATUS_DROPPED), decision(3)])
    assert chart.score.line == "M0.0,75.0H25.0V0.0H50.0M75.0,75.0H100.0"
    assert chart.score.alarming == "M25.0,100V0.0H50.0V100Z"


def test_a_long_curve_stays_small_and_keeps_its_spike():
    score = Chart([decision(index, 0.9 if index == 12_345 else 0.1) for index in range(20_000)]).score
    assert len(score.line) < 10_000 and score.alarming.count("M") == 1


def test_propositions_are_ranked_by_their_peak_within_the_incident():
    decisions = [decision(0, fight=5, fire=-1, theft=1), decision(1, fight=-2, fire=2), decision(2, fight=4, fire=0)]
    margins = Chart(decisions, pb.Incident(start_s=1, end_s=2)).margins
    assert [(name, series.peak) for name, series in margins.items()] == [("fire", 2), ("fight", -2), ("theft", None)]


async def test_the_report_has_curves_and_boxes_and_fetches_nothing(tmp_path):
    write_report(tmp_path / "report.html", [await analyze(service(), video(tmp_path / "yard.mp4", [-3, 3]))])
    report = (tmp_path / "report.html").read_text()
    assert all(part in report for part in ('class="curve"', 'class="lane"', "<rect data-time=", ".boxes {"))
    assert [source[:5] for source in re.findall(r'(?:src|href)="(.*?)"', report)] == ["data:"]
    assert not re.search(r"url\(|@import|<script", report)
