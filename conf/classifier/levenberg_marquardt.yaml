name: levenberg_marquardt
hidden: [54, 27, 10]
max_epochs: 1000
validation_share: 0.18 # of the training cows, as 15 to 70
patience: 6
# With trainlm's 1, 1.0 and 0.001, scores on a new day or camera depend heavily on the seed.
start_count: 3      # networks whose outputs are averaged
initial_scale: 0.3  # times the Nguyen-Widrow weights
initial_damping: 10.0
grid: # the paper's four architectures
  hidden: [[10], [27, 10], [54, 27, 10], [108, 54, 27, 10]]
