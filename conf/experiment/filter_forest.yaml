# @package _global_
defaults:
  - override /source: table
  - override /segmenter: null
  - override /extractor: columns
  - override /selector: filters
  - override /classifier: random_forest
  - override /rule: threshold

data:
  exclude: [Pain, Hardness, Milk_visibility] # the signs from which the label was made

evaluation:
  published_protocol: true
