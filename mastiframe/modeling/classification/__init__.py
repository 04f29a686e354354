"""Training and cross-validation of classifiers and rules."""
