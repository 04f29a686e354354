name: knn
n_neighbors: 7
grid: {n_neighbors: [3, 7, 15]}
