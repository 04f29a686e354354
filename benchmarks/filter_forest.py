"""Accuracy on the fourth paper's table, under its protocol and with cows kept apart.

python benchmarks/filter_forest.py DATA [key=value ...]
"""

import logging
import sys
from itertools import product
from pathlib import Path

import mastiframe

CLASSIFIERS = {
    "Forest": ["classifier=random_forest", "classifier.n_estimators=100"],
    "Tree": ["classifier=decision_tree"],
    "KNN": ["classifier=knn", "classifier.n_neighbors=5"],
    "SVM": ["classifier=svm"],
    "Logistic": ["classifier=logistic_regression"],
    "Bayes": ["classifier=naive_bayes"],
    "XGBoost": ["classifier=xgboost", "classifier.max_depth=6", "classifier.learning_rate=0.3"],
}


def main(data: str, *overrides: str) -> None:
    logging.disable()
    print(f"| Table | Columns | Split | {' | '.join(CLASSIFIERS)} |\n{'|---' * 10}|")
    for version, preset in product(("v1", "v2"), ("f1", "f2")):
        table = Path(data, "tables", f"clinical_mastitis_cows_{version}.csv")
        common = ["experiment=filter_forest", f"selector={preset}", "folds.repeats=1", *overrides]
        runs = [mastiframe.evaluate(table, overrides=[*common, *c]) for c in CLASSIFIERS.values()]
        for split, metric in (("published", "published_protocol_accuracy"), ("cow", "accuracy")):
            cells = " | ".join(f"{run[metric]['value']:.3f}" for run in runs)
            print(f"| {version} | {preset} | {split} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
