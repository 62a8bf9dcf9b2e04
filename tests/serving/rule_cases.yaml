rule_files: [../../infra/prometheus/rules.yaml]
evaluation_interval: 5s
tests:
  - interval: 1m
    input_series:
      - {series: 'keenwatch_camera_state{camera="gate",state="offline"}', values: "1x10"}
      - {series: 'keenwatch_camera_state{camera="hall",state="online"}', values: "1x10"}
      - {series: 'keenwatch_decisions_total{status="scored"}', values: "0+27x10"}
      - {series: 'keenwatch_decisions_total{status="dropped"}', values: "0+3x10"}
    alert_rule_test:
      - eval_time: 10m
        alertname: KeenwatchCameraBlind
        exp_alerts:
          - exp_labels: {severity: warning, camera: gate}
            exp_annotations: {summary: "gate is offline, unscored, covered or frozen."}
      - eval_time: 10m
        alertname: KeenwatchDroppingWindows
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "10% of windows go unscored. Add capacity."}
  - interval: 5s
    input_series:
      - {series: 'keenwatch_part_up{part="Reasoner"}', values: "1 0"}
      - {series: 'keenwatch_part_up{part="Encoder"}', values: "1 1"}
      - {series: 'keenwatch_part_set_aside{part="webhook pager"}', values: "0 2"}
    alert_rule_test:
      - eval_time: 5s
        alertname: KeenwatchStageStopped
        exp_alerts:
          - exp_labels: {severity: critical, part: Reasoner}
            exp_annotations: {summary: "The Reasoner is stuck or absent. `keenwatch status` says which."}
      - eval_time: 5s
        alertname: KeenwatchAlertsSetAside
        exp_alerts:
          - exp_labels: {severity: warning, part: webhook pager}
            exp_annotations: {summary: "The webhook pager has refused 2 updates. See `keenwatch alerts list`."}
