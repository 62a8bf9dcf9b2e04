# PARSEE-VAD's low-latency setting: four frames, and a decision every 30. The paper does not give their spacing.
extends: paper-parsee
window: {every_s: 1, frames: 4}
