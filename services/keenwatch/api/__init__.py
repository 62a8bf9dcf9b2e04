"""The gRPC servicer and the console: two thin faces of the coordinator."""
