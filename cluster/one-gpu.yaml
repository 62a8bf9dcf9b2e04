# One GPU of 24 GB or more. It has not been run. docs/scaling.md explains the parts.
#   python -m keenwatch.serving.node serve run cluster/one-gpu.yaml
applications:
  - name: keenwatch
    import_path: keenwatch.serving.builder:build
    args:
      profile: gpu
      device: cuda
      # The Localizer and the Describer name no model of their own, so they use the Reasoner's engine, behind scoring.
      replicas:
        encoder: {gpus: 0.12}
        reasoner: {gpus: 0.88}

proxy_location: HeadOnly
http_options: {host: 127.0.0.1, port: 8080}  # The host must be the `host` setting.
grpc_options:
  port: 50051
  grpc_servicer_functions: [keenwatch.serving.proxy.add_services]
logging_config: {log_level: WARNING, enable_access_log: false}
controller_options:
  runtime_env:
    env_vars:  # Keenwatch does not start without the first, which guards the ports.
      RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH: "keenwatch.serving.proxy.guard"
      RAY_SERVE_GRPC_MAX_MESSAGE_SIZE: "33554432"
      RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH: "2147483647"
      RAY_SERVE_CONTROL_LOOP_INTERVAL_S: "0.5"
      RAY_SERVE_PROXY_HEALTH_CHECK_PERIOD_S: "2"
      RAY_SERVE_FORCE_STOP_UNHEALTHY_REPLICAS: "1"
      RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD: "0"
      RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP: "0"
      RAY_SERVE_METRICS_EXPORT_INTERVAL_MS: "10000"
      RAY_SERVE_QUEUE_LENGTH_RESPONSE_DEADLINE_S: "1"
      RAY_SERVE_HANDLE_AUTOSCALING_METRIC_PUSH_INTERVAL_S: "2"
      RAY_SERVE_REPLICA_AUTOSCALING_METRIC_PUSH_INTERVAL_S: "2"
      PYTHONWARNINGS: "ignore:This API is deprecated"
