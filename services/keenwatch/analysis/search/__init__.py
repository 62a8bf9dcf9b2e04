"""Finding moments by what they show."""
