"""From a stream's samples to its decisions and incidents. It knows neither the store nor Ray."""
