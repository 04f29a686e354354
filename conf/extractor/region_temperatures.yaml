name: region_temperatures
live_min_c: 32.0 # an eye or udder whose maximum is outside this range is not a live cow's
live_max_c: 43.0
patchy_c: 3.0    # a model's udder whose mean is this far below its maximum may be wet or dirty
raw_maximum: false # true takes the hottest pixel of the whole outline in any frame, as the paper does
