# This rule alone, with the settings of the default list.
defaults:
  - default
  - _self_

name: same_milking
left_right_c: null
rear_pair_c: null
baseline_c: null
alone_c: null
natural_c: null
pair_minutes: null
min_visits: null
