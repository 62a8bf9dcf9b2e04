"""Generated from protos/keenwatch/v1 by `make generate`."""
