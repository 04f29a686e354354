"""Fitted classifiers as validated arrays and JSON values, independent of any library's version."""

from mastiframe.domain.predictors.dense import DenseNetwork, GaussianBayes
from mastiframe.domain.predictors.instances import KernelMachine, NearestNeighbors
from mastiframe.domain.predictors.trees import TreeEnsemble

AnyPredictor = DenseNetwork | GaussianBayes | KernelMachine | NearestNeighbors | TreeEnsemble
"""Each class's tag and field names are part of the model format."""
