name: threshold
threshold: 0.5 # suspect from this score up
