name: time_series
baseline_count: 14 # a cow's baseline is the median of this many of her days
lag_days: 3        # that lie at least this far back; the trend covers the days since
history_days: 120  # no older row is read
max_gap_days: 45   # a longer gap, such as a dry period, restarts her history
