name: sklearn
estimator: PCA # a class name; add its settings as +selector.KEY=VALUE
