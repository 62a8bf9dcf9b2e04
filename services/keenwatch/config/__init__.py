"""Settings and profiles. The YAML files in `profiles/` are the data; the modules check and load them."""
