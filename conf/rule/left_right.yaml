# This rule alone, with the settings of the default list.
defaults:
  - default
  - _self_

name: left_right
threshold_c: null
baseline_c: null
alone_c: null
milking_c: null
natural_c: null
min_cows: null
min_visits: null
