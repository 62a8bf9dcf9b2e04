"""Video in: decoding, sampling by timestamp, and pictures."""
