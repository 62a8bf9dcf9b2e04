"""Read totals and quantiles back from the metrics page, over all Coordinators."""

import math
from collections import defaultdict

import numpy as np
from prometheus_client.parser import text_string_to_metric_families


class Readings:
    def __init__(self, text: str) -> None:
        self._samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def by(self, label: str, name: str, **where: str) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for sample in self._samples:
            if sample.name == f"keenwatch_{name}" and where.items() <= sample.labels.items():
                totals[sample.labels.get(label, "")] += sample.value
        return dict(totals)

    def total(self, name: str, **where: str) -> float:
        return sum(self.by("", name, **where).values())

    def mean(self, histogram: str, **where: str) -> float | None:
        count = self.total(f"{histogram}_count", **where)
        return self.total(f"{histogram}_sum", **where) / count if count else None

    def quantile(self, share: float, histogram: str, **where: str) -> float | None:
        """As Prometheus estimates it: linear within a bucket, and never past the last finite bound."""
        buckets = sorted((float(le), n) for le, n in self.by("le", f"{histogram}_bucket", **where).items())
        if not buckets or not (count := buckets[-1][1]):
            return None
        bounds, below = zip((0.0, 0.0), *(bucket for bucket in buckets if math.isfinite(bucket[0])), strict=True)
        reached = next((index for index, n in enumerate(below) if n >= share * count), None)
        if reached is None:
            return float(bounds[-1])
        return float(np.interp(share * count, below[reached - 1 : reached + 1], bounds[reached - 1 : reached + 1]))
