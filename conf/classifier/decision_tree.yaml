name: decision_tree
criterion: gini
grid: {max_depth: [2, 4, 8, null]}
