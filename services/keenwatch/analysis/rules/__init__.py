"""A user's own rules: in words or by object, and where, when, how long and how many. Start with `judge.py`."""
