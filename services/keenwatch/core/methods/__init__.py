"""The papers' methods as pure functions and small dataclasses: no Ray, no torch."""
