# A RayService with CPU and GPU workers. It has not been run. docs/scaling.md says what must exist first.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: keenwatch
spec:
  serveConfigV2: |
    applications:
      - name: keenwatch
        import_path: keenwatch.serving.builder:build
        args:
          profile: gpu
          device: cuda
          tuning:
            models: {engine: vllm}
          max_cameras: 400
          replicas:
            coordinator: {cpus: 2, min: 2, max: 8}
            encoder: {cpus: 2, gpus: 1, min: 1, max: 2, target: 8}
            reasoner: {cpus: 2, gpus: 1, min: 1, max: 6, target: 16}
            localizer: {cpus: 1, min: 0, max: 2}
            describer: {cpus: 1, min: 0, max: 2}

    proxy_location: EveryNode
    http_options: {host: 0.0.0.0, port: 8000}  # The `host` and `http_port` settings. KubeRay takes 8080 for metrics.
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

  rayClusterConfig:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true  # Pods follow the replicas that Serve asks for.
    authOptions: {mode: token}  # Ray's own ports run code for whoever can use them.
    autoscalerOptions:
      env: &quiet
        - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
        - {name: RAY_USAGE_STATS_REPORT_URL, value: "http://127.0.0.1:9/"}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}  # Every stage reserves a core, so none runs here.
      template:
        metadata: &pod
          labels: {app: keenwatch}
        spec:
          securityContext: &user {runAsNonRoot: true, fsGroup: 1000}
          containers:
            - &ray
              name: ray
              image: keenwatch:cpu
              env: *quiet
              envFrom:
                - configMapRef: {name: keenwatch}
                - secretRef: {name: keenwatch}  # KEENWATCH_TOKEN and KEENWATCH_DATABASE.
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
                - {name: grpc, containerPort: 50051}
              resources:
                limits: {cpu: 2, memory: 4Gi}
              volumeMounts:
                - {name: evidence, mountPath: /evidence}
                - {name: ray-home, mountPath: /home/keenwatch/ray_bootstrap_config.yaml, subPath: empty}
          volumes: &volumes
            - {name: evidence, persistentVolumeClaim: {claimName: keenwatch-evidence}}
            - {name: ray-home, configMap: {name: keenwatch-ray-home}}
    workerGroupSpecs:
      - groupName: cpu
        minReplicas: 2
        maxReplicas: 8
        rayStartParams: {}
        template:
          metadata: *pod
          spec:
            securityContext: *user
            containers:
              - <<: *ray
                resources:
                  limits: {cpu: 3, memory: 8Gi}  # Room for one Coordinator, so that no pod holds them all.
            volumes: *volumes
      - groupName: gpu
        minReplicas: 2
        maxReplicas: 8
        rayStartParams: {num-cpus: "2"}  # Just what its stage reserves, which keeps the others off it.
        template:
          metadata: *pod
          spec:
            securityContext: *user
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - <<: *ray
                image: keenwatch:gpu
                resources:
                  limits: {cpu: 4, memory: 48Gi, nvidia.com/gpu: 1}
            volumes: *volumes
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: keenwatch
data:
  KEENWATCH_HOST: 0.0.0.0
  KEENWATCH_HTTP_PORT: "8000"
  KEENWATCH_DATA: /data
  KEENWATCH_EVIDENCE: /evidence
  KEENWATCH_EVIDENCE_IS_SHARED: "true"
---
# Without this file in its home, Ray asks the cloud's metadata address, whatever its usage settings say.
apiVersion: v1
kind: ConfigMap
metadata:
  name: keenwatch-ray-home
data:
  empty: "{}"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: keenwatch-evidence
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 25Gi}
---
# KubeRay's own service carries only the HTTP port.
apiVersion: v1
kind: Service
metadata:
  name: keenwatch
spec:
  selector: {app: keenwatch, ray.io/serve: "true"}
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
    - {name: console, port: 8080, targetPort: 8000}
