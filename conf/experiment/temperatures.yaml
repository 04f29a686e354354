# @package _global_
# The first paper's rule alone, with the shipped model. `evaluate` chooses this for labelled files.
defaults:
  - override /rule: udder_minus_eye
