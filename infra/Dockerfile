# From the repository's root:
#   docker build -f infra/Dockerfile --target cpu -t keenwatch:cpu .
#   docker build -f infra/Dockerfile --target gpu -t keenwatch:gpu .
FROM python:3.11-slim AS base
# KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv \
    && useradd --create-home --uid 1000 keenwatch \
    && install -d -o keenwatch /data /models
# Without bytecode, each of Ray's processes compiles everything again at every start.
ENV UV_SYSTEM_PYTHON=1 UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 HF_HOME=/models
COPY . /source
WORKDIR /data
EXPOSE 50051 8080
# Beyond loopback it needs KEENWATCH_TOKEN, and says so.
CMD ["keenwatch", "serve", "--host", "0.0.0.0", "--data", "/data"]

FROM base AS gpu
# Triton compiles its launchers at run time.
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
# vLLM pins its own torch, so the constraints do not apply.
RUN uv pip install "/source[s3,vllm]"
USER 1000

FROM base AS cpu
RUN uv pip install --torch-backend cpu --constraint /source/constraints.txt "/source[s3]"
USER 1000
