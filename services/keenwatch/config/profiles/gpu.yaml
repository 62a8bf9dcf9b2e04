# The paper's model and thresholds on four frames, in seconds whatever the frame rate, behind the cheap tiers.
extends: tiered.yaml
models:
  scoring: Qwen/Qwen3.5-9B
  smaller: {Qwen/Qwen3.5-9B: Qwen/Qwen3.5-4B, Qwen/Qwen3.5-4B: Qwen/Qwen3.5-2B}
window: {frames: 4, reuse_s: 20}
calibration: {raw_for: [Qwen3.5-9B]}

# The model is the better judge, so the gate is wide, and its yes is enough.
glance: {gate: -1.5, ask_every_s: 10}
questions: {weight: 4, decisive: 0}
rules: {doubt: 1}

# The paper lets a lack of motion suppress an alarm, which misses hazards that stay still.
propositions:
  hazard:
    question: Is there fire, smoke, or a person lying on the ground?
    options: ["Yes", "No"]
    when: [q2 > 0, q3 < 0]
roles: {lasting: [hazard]}
