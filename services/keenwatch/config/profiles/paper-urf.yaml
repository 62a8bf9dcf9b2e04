# URF-HVAA, with its second choice of video model, since VideoLLaMA3 needs remote code. docs/papers.md lists what differs.
extends: base
scorer: captions
models: {scoring: Qwen/Qwen2.5-VL-7B-Instruct, rating: meta-llama/Llama-3.1-8B-Instruct}
sampling: {per_second: 30, by_frames: true, max_pixels: 112896}  # 180 frames of this size fit the model's context.
captions: {every_s: 0.53333333, frames: 10, span_s: 10, grid_s: null, max_tokens: 1024}  # Every 16 frames.
calibration: {raw_for: all}
review: {authors_window: true, tag_frames: 180, box_frames: 4, describe_frames: 16, describe_tokens: 1024}
