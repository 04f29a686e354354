name: mlp
hidden_layer_sizes: [256, 128]
max_iter: 500
grid: {alpha: [0.0001, 0.01, 1.0]}
