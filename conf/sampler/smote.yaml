name: smote
k_neighbors: 5
