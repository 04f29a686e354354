name: xgboost
n_estimators: 100
max_depth: 4
learning_rate: 0.1
grid: {max_depth: [2, 4, 6], n_estimators: [100, 300]}
