name: filters
keep_above: 0.3      # of the range of the mean score
max_correlation: 0.9 # of two columns more alike than this, the better stays
published: false     # true: scores that depend on units, as the paper's do
