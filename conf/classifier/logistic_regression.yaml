name: logistic_regression
max_iter: 2000
grid: {C: [0.001, 0.01, 0.1, 1.0, 10.0]}
