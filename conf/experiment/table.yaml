# @package _global_
# Any herd table. `train` and `evaluate` choose this themselves when given one.
defaults:
  - override /source: table
  - override /segmenter: null
  - override /extractor: columns
  - override /classifier: xgboost
  - override /rule: threshold
