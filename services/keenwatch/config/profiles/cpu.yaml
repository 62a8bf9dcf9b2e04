# A glance at each window, and a small model's questions on one frame of those that it leaves in doubt.
# docs/accuracy.md gives the measurements behind each choice.
extends: base
models: {scoring: HuggingFaceTB/SmolVLM2-500M-Video-Instruct}
sampling: {per_second: 2}
window: {frames: 1, spacing_s: 2, reuse_s: 20}
calibration: {threshold: 1.1}

glance:
  model: google/siglip2-base-patch16-224
  frames: 2
  gate: -0.6
  weight: 1
  wordings: ["{phrase}", "cctv footage of {phrase}", "a photo of {phrase}."]
  alarming:
    - people fighting
    - a man punching and kicking another man
    - a violent street brawl
    - a person being attacked
    - a person lying on the floor
    - a person who has fallen down on the ground
    - an unconscious person collapsed on the floor
    - fire and flames
    - an explosion with thick smoke
    - something burning
    - a car crash
    - a traffic accident on the road
  ordinary:
    - people walking
    - people standing and talking
    - a person sitting
    - an empty room
    - a quiet street with normal traffic
    - people shopping in a store
    - a person standing in a room
    - people working
    - an ordinary day
    - cars parked in a car park
    - an empty street at night
    - a house and its garden
    - a warehouse

questions: {weight: 1}
# Short yes/no questions, all asked in one pass: a second pass for routed ones would cost more than it saved.
propositions:
  q2: {question: "Is something dangerous happening?", options: null}
  q3: null
  p3: null
  p4: null
  fight: {question: "Are people fighting?"}
  down: {question: "Is a person lying on the floor?"}
  fire: {question: "Is there fire or smoke?"}
roles: {primary: [[q2], [fight, down, fire]], change: null, specialists: []}

incidents: {sustain: -0.5, rise: 1.5}
captions: {every_s: 4, frames: 3, span_s: 4, grid_s: 2, max_tokens: 32}
review: {second_look: false, tag_frames: 1, box_frames: 1, describe_frames: 1, draw_boxes: false, describe_tokens: 40}

prompts:
  caption: Describe what happens in one sentence.
  finding: "This shows: {tags}."
  describe: Describe what happens in one sentence.
