version: v2
inputs:
  - directory: ../../protos
plugins:
  - local: protoc-gen-es
    out: generated
    opt: target=js+dts
