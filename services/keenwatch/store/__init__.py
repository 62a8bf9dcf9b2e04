"""What outlives the process: cameras, baselines, decisions, incidents, their evidence, and the log of updates."""
