# URF-HVAA as published. Its first choice of video model, VideoLLaMA3, needs remote code, so this is its second.
extends: base
scorer: captions
models: {scoring: Qwen/Qwen2.5-VL-7B-Instruct, rating: meta-llama/Llama-3.1-8B-Instruct}
sampling: {per_second: 30, by_frames: true, max_pixels: 112896}  # 180 frames of this size fit the model's context.
captions: {every_s: 0.53333333, frames: 10, span_s: 10, grid_s: null}  # Every 16 frames.
calibration: {raw_for: all}
review: {authors_window: true, tag_frames: 180, box_frames: 4, describe_frames: 16}
