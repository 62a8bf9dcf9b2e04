"""What every layer shares: the methods, a stream's state, priorities, errors, limits and telemetry."""
