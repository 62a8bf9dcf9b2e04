groups:
  - name: keenwatch
    rules:
      - alert: KeenwatchDown
        expr: up{job="keenwatch"} == 0
        for: 10s
        labels: {severity: critical}
        annotations: {summary: "Keenwatch does not answer, so cameras may be unwatched."}

      - alert: KeenwatchStageStopped
        expr: keenwatch_part_up{part=~"Encoder|Reasoner|Localizer|Describer"} == 0
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.part }} is stuck or absent. `keenwatch status` says which."}

      - alert: KeenwatchCameraBlind
        expr: sum by (camera) (keenwatch_camera_state{state=~"offline|connecting|unscored|covered|frozen"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.camera }} is offline, unscored, covered or frozen."}

      - alert: KeenwatchDroppingWindows
        expr: sum(rate(keenwatch_decisions_total{status="dropped"}[5m])) / sum(rate(keenwatch_decisions_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of windows go unscored. Add capacity."}

      - alert: KeenwatchSlowDecisions
        expr: histogram_quantile(0.95, sum by (le) (rate(keenwatch_decision_delay_seconds_bucket[5m]))) > 3
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One decision in twenty comes {{ $value | humanizeDuration }} or more after its frame."}

      - alert: KeenwatchStageFailing
        expr: sum by (stage) (rate(keenwatch_stage_errors_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Calls to the {{ $labels.stage }} keep failing."}

      - alert: KeenwatchPartFailing
        expr: keenwatch_part_up{part!~"Encoder|Reasoner|Localizer|Describer"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.part }} is failing. `keenwatch status` says why."}

      - alert: KeenwatchAlertsSetAside
        expr: keenwatch_part_set_aside > 0
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.part }} has refused {{ $value }} updates. See `keenwatch alerts list`."}
