# What every profile starts from. A profile file or the `tuning` setting may change any of it.
scorer: propositions
tiers: [glance, action, questions]  # Cheapest first. One that a profile does not set up is left out.

sampling:
  per_second: 3
  max_pixels: 262144  # 512 x 512 in area

window: {every_s: 2, frames: 9, spacing_s: 0.33333333}

propositions:
  q2:
    question: From what has been seen so far, is the current event normal or abnormal?
    options: [Abnormal, Normal]
  q3:
    question: >-
      Do these frames, in order, show a person, an object or a physical state changing? A state that is already there,
      such as burning, lying down or damage, does not count. Nor does camera motion or a change of light. Ignore whether
      it is abnormal.
    options: ["Yes", "No"]
    when: [q2 > 0]  # The paper always asks it, but below this it changes neither the score nor the state.
  p3:
    question: >-
      Is there forceful bodily contact between people, such as blows, shoves, grabbing, wrestling or restraint? Running,
      gathering, gestures and arguing do not count.
    options: ["Yes", "No"]
    when: [q2 > 0, q3 >= 0]
  p4:
    question: >-
      Is there a consequential physical event involving an object, a vehicle or the surroundings, such as taking
      property, forcing or climbing a barrier, breaking something or a collision? Ordinary walking and traffic do not
      count.
    options: ["Yes", "No"]
    when: [q2 >= 1, q3 >= 0, p3 <= 0]

roles: {primary: [[q2]], change: q3, specialists: [p3, p4]}

# docs/rules.md says how rules are judged, and measures it.
rules:
  negations: {without: with, with no: with, "not": ""}
  detector:
    model: facebook/detr-resnet-50
    pixels: 180000
    confidence: 0.92
    groups:
      person: {classes: [person], looks: [a person, a pedestrian, people], reach: 1}
      vehicle: {classes: [car, truck, bus, motorcycle], looks: [a vehicle, a car, a truck, a bus, a motorcycle]}
      animal:
        classes: [bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe]
        looks: [an animal, a bird, a hen, a cat, a dog, a monkey]
        reach: 1
    scenery: [
      a tree, a bush, a pole, a traffic sign, a traffic light, a wall, a road, a building, furniture, a bin, a machine,
      text, a light, a fence, an empty scene
    ]
    classes: [
      person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant, stop sign,
      parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack, umbrella,
      handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard,
      surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange,
      broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv, laptop,
      mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors,
      teddy bear, hair drier, toothbrush
    ]

captions: {every_s: 2, frames: 6, span_s: 10, grid_s: 2}

prompts:
  choice: "{question}\nA. {a}\nB. {b}\nAnswer with the letter."
  yes_no: "{question} Answer yes or no."
  rule: Is it true that {rule}?
  context: "{context}"
  site_prior: Look out for anything {site_prior}.
  default_site_prior: suspicious
  hint: "These activities may appear: {tags}."
  caption: These frames come from a video, in order. Sum up briefly what happens in it.
  rate: >-
    A video clip is described like this: "{caption}"
    Rate it on the scale 0.0, 0.1 ... 1.0, where 0.0 is an ordinary scene and 1.0 is a scene with {site_prior} activity.
    Answer with the number only.
  tags: >-
    These frames come from a video, in order. List any {site_prior} activity in them as short phrases, like
    ["first phrase", "second phrase"]. If there is none, answer [].
  second_look: These frames come from a security camera, in order. Does something abnormal or dangerous happen in them?
  locate: >-
    Find the part of this picture that is most suspicious or abnormal. Answer in JSON, with its box as "bbox_2d" and
    your "confidence" from 0 to 1.
  finding: "A first look suggests: {tags}."
  boxed: Red boxes mark where it may be.
  describe: >-
    Does something abnormal happen in these frames? If so, say what happens and why it is abnormal. If not, say what the
    scene shows.
  subject: What is in this picture? Answer in one short sentence.
  subject_lead: The picture shows

# For models that cannot write a list of tags. A tag's strength is how far its questions' margins, and its word's margin
# as the answer to `question`, stand above those of ordinary footage.
vocabulary:
  question: What kind of incident is this? Answer in one word.
  nothing: None
  tags:
    fight: {word: Fight, questions: ["Are people fighting?", "Is someone being attacked?"]}
    person down: {word: Fall, questions: ["Is a person lying on the floor?"]}
    fire or smoke: {word: Fire, questions: ["Is there fire or smoke?", "Is something burning?"]}
    traffic accident: {word: Crash, questions: ["Is there a car accident?"]}
    theft: {word: Theft, questions: ["Is someone stealing?"]}
