# @package _global_
# The second round of the shipped model's recipe, which starts from the first: see docs/model.md.
defaults:
  - shipped

seed: 1

train:
  steps: 5000
  batch_size: 11
  decoys: 1
  learning_rate: 0.0012
  lovasz_from: 0
