name: naive_bayes
grid: {var_smoothing: [1.0e-09, 0.001, 0.1]}
