# This rule alone, with the settings of the default list.
defaults:
  - default
  - _self_

name: own_baseline
left_right_c: null
rear_pair_c: null
milking_c: null
pair_minutes: null
