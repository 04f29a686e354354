# @package _global_
defaults:
  - override /extractor: efficientnet
  - override /classifier: mlp
  - override /rule: threshold

fit:
  copies: 10
  calibrate: true # balancing shifts probabilities
