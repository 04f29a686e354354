name: adaboost
n_estimators: 50
grid: {n_estimators: [50, 200], learning_rate: [0.3, 1.0]}
