name: svm
kernel: rbf
grid: {C: [0.1, 1.0, 10.0]}
