name: sklearn
estimator: HistGradientBoostingClassifier # a class name; add its settings as +classifier.KEY=VALUE
