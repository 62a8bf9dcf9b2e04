rule_files: [../../infra/prometheus/rules.yaml]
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
            exp_annotations: {summary: "gate is offline, covered or frozen."}
      - eval_time: 10m
        alertname: KeenwatchDroppingWindows
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "10% of windows go unscored. Add capacity."}
