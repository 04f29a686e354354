"""Classifiers and samplers from the usual libraries, and the rule that reads their score."""

from mastiframe import Component, hookimpl

_ANY_ESTIMATOR = f"{__name__}.any_estimator:create_estimator"
_CLASSIFIERS = {
    "adaboost": ("sklearn.ensemble:AdaBoostClassifier", "AdaBoost (SAMME)"),
    "decision_tree": ("sklearn.tree:DecisionTreeClassifier", "One decision tree"),
    "extra_trees": ("sklearn.ensemble:ExtraTreesClassifier", "Extremely randomised trees"),
    "knn": ("sklearn.neighbors:KNeighborsClassifier", "Nearest neighbours"),
    "lda": ("sklearn.discriminant_analysis:LinearDiscriminantAnalysis", "Linear discriminant"),
    "logistic_regression": ("sklearn.linear_model:LogisticRegression", "Logistic, with L2"),
    "mlp": ("sklearn.neural_network:MLPClassifier", "Multi-layer perceptron"),
    "naive_bayes": ("sklearn.naive_bayes:GaussianNB", "Gaussian naive Bayes"),
    "random_forest": ("sklearn.ensemble:RandomForestClassifier", "Random forest"),
    "ridge": ("sklearn.linear_model:RidgeCV", "Ridge regression on the grade"),
    "sklearn": (_ANY_ESTIMATOR, "Any scikit-learn classifier or regressor, by class name"),
    "svm": ("sklearn.svm:SVC", "Support vector machine"),
    "xgboost": ("xgboost:XGBClassifier", "Gradient-boosted trees"),
}


@hookimpl
def mastiframe_classifiers() -> list[Component]:
    return [Component(name, *fields) for name, fields in _CLASSIFIERS.items()]


@hookimpl
def mastiframe_selectors() -> list[Component]:
    summary = "Any scikit-learn feature selector or transformer, by class name"
    return [Component("sklearn", _ANY_ESTIMATOR, summary)]


@hookimpl
def mastiframe_samplers() -> list[Component]:
    return [
        Component("over", "imblearn.over_sampling:RandomOverSampler", "Repeat the rarer class"),
        Component("under", "imblearn.under_sampling:RandomUnderSampler", "Thin the commoner class"),
        Component("smote", "imblearn.over_sampling:SMOTE", "Interpolate within the rarer class"),
    ]


@hookimpl
def mastiframe_rules() -> list[Component]:
    summary = "Suspect when the classifier's score reaches a threshold"
    factory = f"{__name__}.rule:ThresholdRule"
    return [Component("threshold", factory, summary, needs=("score",), score_only=True)]
