"""From scores to incidents, and their reviews."""
