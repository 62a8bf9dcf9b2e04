"""Generated from protos/keenwatch/v1 by `make stubs`."""
