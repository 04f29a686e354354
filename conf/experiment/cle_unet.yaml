# @package _global_
# The published network and recipe. It has no shipped weights: train it, then give --model.
defaults:
  - override /segmenter: cle_unet
  - override /rule: udder_minus_eye

source:
  emissivity: 0.98

data:
  simulated: 0.0

train:
  steps: null
  epochs: 100
  batch_size: 8
  learning_rate: 0.0001
  weight_decay: 0.0
  decay: false
  augment: false
  lovasz: 1.0
  centroid: 1.0
  cross_entropy: 0.0
  dice: 0.0
  lovasz_from: 0.0
