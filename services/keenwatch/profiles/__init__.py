"""Profiles, prompts and per-camera settings. The YAML files here are the data; the modules check and load them."""
