# PARSEE-VAD: nine frames, 10 frames apart, every 60 frames, and the model's raw margins.
extends: base
models: {scoring: Qwen/Qwen3.5-9B}
sampling: {by_frames: true}
calibration: {raw_for: all}
