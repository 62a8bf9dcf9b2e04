# Goes after compose.yaml, on a machine with the NVIDIA Container Toolkit.
services:
  keenwatch:
    image: keenwatch:gpu
    build: {target: gpu}
    gpus: all
