# @package _global_
defaults:
  - override /extractor: nine_zones
  - override /classifier: levenberg_marquardt
  - override /rule: threshold

folds:
  repeats: 10

evaluation:
  baseline: ridge
