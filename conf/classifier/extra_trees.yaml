name: extra_trees
n_estimators: 300
grid: {min_samples_leaf: [1, 5, 20]}
