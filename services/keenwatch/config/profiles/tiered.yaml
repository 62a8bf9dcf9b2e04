# The two cheap tiers that `cpu` and `gpu` put in front of their questions. docs/accuracy.md measures them.
extends: base

glance:
  model: google/siglip2-base-patch16-224
  caution: 0.55
  gate: -0.6
  rise: 1.5
  lasting: [fall, fire]
  brisk: [fight]
  head_start: {fire: 1.5, break_in: 1, vandalism: 1, weapon: 1}
  wordings: ["{phrase}", "cctv footage of {phrase}", "a photo of {phrase}."]
  alarming:
    fight:
      - people fighting
      - a man punching another man
      - a man kicking another man
      - a violent brawl
      - a person being attacked
      - two people wrestling and grappling
    fall:
      - a person lying on the floor
      - a person who has fallen down on the ground
      - an unconscious person collapsed on the floor
      - a person slipping and falling
    fire:
      - fire and flames
      - an explosion with thick smoke
      - something burning
      - a building on fire
      - a wildfire with rising smoke
      - a vehicle on fire
    crash:
      - a car crash
      - a traffic accident on the road
      - two cars colliding at an intersection
      - an overturned vehicle
      - a motorcycle accident
      - a car hitting a pedestrian
      - a car skidding out of control
    break_in:
      - a burglar breaking in
      - a person climbing over a fence
      - a person forcing a door open
      - a thief breaking into a car
    robbery:
      - an armed robbery
      - a masked robber at a shop counter
      - a thief snatching a bag
      - a thief stealing
    vandalism:
      - a vandal smashing a window
      - a person damaging a parked car
      - a person spraying graffiti
    weapon:
      - a person pointing a gun
      - a person threatening with a knife
      - a person swinging a bat at someone
  ordinary:
    people:
      - people walking
      - people standing and talking
      - a person sitting
      - a person standing in a room
      - a person walking alone
      - people working
      - people waiting in a queue
      - a person carrying a box
      - a person opening a door
      - people sitting at tables
      - a person bending down to pick something up
      - a person walking at night
      - people shaking hands
      - a person using a phone
    crowds:
      - a crowd of pedestrians
      - people crossing a street
      - passengers boarding a train
      - people on an escalator
      - people with umbrellas
    shops:
      - people shopping in a store
      - a customer paying at a shop counter
      - a cashier at work
      - people in a bar
      - an office with people at desks
    exercise:
      - a person exercising
      - people playing sport
      - a person riding a bicycle
      - children playing
      - a person resting in bed
    traffic:
      - a quiet street with normal traffic
      - cars driving on a highway
      - heavy traffic on a city road
      - a traffic jam
      - cars passing through an intersection
      - cars waiting at traffic lights
      - a car driving along a road
      - a bus on a street
      - a truck driving on a road
      - motorcycles riding in traffic
      - cars parked in a car park
      - a parked car
      - a person getting into a car
      - an empty road
    light:
      - car headlights at night
      - street lights at night
      - a wet road with reflections
      - fog and haze
      - sun glare
      - clouds in the sky
      - an empty street at night
      - an infrared night view of a yard
      - a thermal image of a person
      - a blurry dark picture
    animals:
      - an animal walking
      - a cat or a dog
      - wild animals in a forest
    places:
      - an empty room
      - an empty corridor
      - a house and its garden
      - a warehouse
      - trees and a lawn
      - a factory production line
      - a building site
      - an ordinary day

action:
  model: microsoft/xclip-base-patch32
  caution: 0.55
  weight: 0.4
  alarming:
    fight:
      - fighting
      - punching a person
      - kicking a person
      - wrestling
      - street fight
      - people pushing and shoving each other
      - slapping
    fall:
      - falling down
      - a person slipping and falling
      - faceplanting
      - a person collapsing to the floor
    fire:
      - a fire burning
      - an explosion
      - extinguishing fire
    crash:
      - a car crash
      - cars colliding
      - a motorcycle crash
      - a car skidding out of control
    break_in:
      - breaking in
      - climbing over a fence
      - breaking into a car
    robbery:
      - a robbery
      - stealing
    vandalism:
      - smashing something
      - vandalism
    weapon:
      - pointing a gun
      - attacking with a knife
  ordinary:
    people:
      - walking
      - people walking
      - standing and talking
      - waiting in line
      - sitting
      - shopping
      - working at a desk
      - carrying a box
      - opening a door
      - shaking hands
      - cleaning the floor
      - a crowd of pedestrians
      - exercising
      - using a phone
      - serving a customer
      - riding a bike
    traffic:
      - driving a car
      - cars driving on a highway
      - normal traffic at an intersection
      - a traffic jam
      - riding a motorcycle
      - parking a car
      - crossing a street
    other:
      - an empty room
      - an empty street
      - an animal walking
      - trees in the wind
      - nothing happening
