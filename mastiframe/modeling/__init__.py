"""Training, evaluation and association analysis."""
