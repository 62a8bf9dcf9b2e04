"""Alerts, sent from the log: at least once, and in its order."""
