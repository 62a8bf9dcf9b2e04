"""From a window to its scores, through the profile's tiers."""
