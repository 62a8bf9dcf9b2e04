"""Cameras: connecting to them for ever, and scoring what they send without falling behind."""
