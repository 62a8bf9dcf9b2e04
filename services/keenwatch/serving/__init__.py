"""The pipeline on Ray Serve, behind gRPC. Import Ray only after `isolation.isolate_ray`."""
