# @package _global_
# The third round of the shipped model's recipe, which starts from the second: see docs/model.md.
defaults:
  - shipped

seed: 2

data:
  simulated: 0.36
  absent:
    eye: [udders, negatives]
    udder: [heads, negatives]

train:
  steps: 3039
  batch_size: 12
  views: 2
  decoys: 1
  learning_rate: 0.001
  encoder_rate: 0.3
  lovasz_from: 0
  start_blend: 0.3
