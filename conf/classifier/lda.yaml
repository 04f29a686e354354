name: lda
solver: svd
grid: {tol: [0.0001, 0.01, 0.3]}
