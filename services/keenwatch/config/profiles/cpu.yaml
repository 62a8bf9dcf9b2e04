# A glance at each window, and where it leaves doubt, a look at the motion and a small model's questions on one frame.
# docs/accuracy.md gives the measurements behind each choice.
extends: tiered.yaml
models: {scoring: HuggingFaceTB/SmolVLM2-500M-Video-Instruct, device: cpu}
sampling: {per_second: 2}
window: {frames: 1, spacing_s: 2, reuse_s: 20}
calibration: {threshold: 1.1}

questions: {weight: 0.25, pacing: {above_gate: 0.15, longest_s: 16}}
# Short yes/no questions, all asked in one pass: a second pass for routed ones would cost more than it saved.
propositions:
  q2: {question: "Is something dangerous happening?", options: null}
  q3: null
  p3: null
  p4: null
  fight: {question: "Are people fighting?", kind: fight}
  down: {question: "Is a person lying on the floor?", kind: fall}
  fire: {question: "Is there fire or smoke?", kind: fire}
roles: {primary: [[q2], [fight, down, fire]], change: null, specialists: []}

incidents: {sustain: -0.5, rise: 1.5}
captions: {every_s: 4, frames: 3, span_s: 4, grid_s: 2, max_tokens: 32}
review: {second_look: false, tag_frames: 1, box_frames: 1, describe_frames: 1, draw_boxes: false, describe_tokens: 40}
# A model server's is taken to be larger.
with_reviewer:
  review: {tag_frames: 3, describe_frames: 3, describe_tokens: 120}
  prompts: {describe: "In one or two sentences, say what happens in these frames, and if it is abnormal, why."}

prompts:
  caption: Describe what happens in one sentence.
  describe: Describe what happens in one sentence.
