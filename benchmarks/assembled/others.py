"""The other verbs as short scripts on the usual libraries. Usage: others.py VERB PATH..."""

import sys
from pathlib import Path
from typing import Any

DRAWS = 2000


def inspect(*files: str) -> None:
    from flirpy.io.seq import Seq

    for file in files:
        celsius = (video := Seq(file))[0].get_radiometric_image()
        print(file, len(video), celsius.min(), celsius.max(), celsius.mean())


def segment(output_directory: str, *files: str) -> None:
    import cv2
    import numpy as np
    from flirpy.io.seq import Seq
    from screen import create_eager_network

    network = create_eager_network()
    for file in files:
        celsius = Seq(file)[0].get_radiometric_image()
        pixels = np.pad((celsius - celsius.mean()) / celsius.std(), ((0, 16), (0, 0)))
        mask = network(pixels.astype(np.float32)[None, None])[0, :, :240].argmax(axis=0)
        cv2.imwrite(f"{output_directory}/{Path(file).stem}.png", mask.astype(np.uint8))


def _load_table(path: str) -> tuple[Any, Any, Any, Any]:
    import pandas
    from xgboost import XGBClassifier

    table = pandas.read_csv(path)
    model = XGBClassifier(n_estimators=100, max_depth=4, learning_rate=0.1)
    return model, table.drop(columns=["cow", "label"]), table["label"].to_numpy(), table["cow"]


def _print_bootstrap(cows: Any, compute_metrics: Any) -> None:
    import numpy as np

    rng, rows = np.random.default_rng(0), list(cows.groupby(cows).indices.values())
    draws = (rng.integers(len(rows), size=len(rows)) for _ in range(DRAWS))
    sample = [compute_metrics(np.concatenate([rows[cow] for cow in draw])) for draw in draws]
    print(np.percentile(sample, [2.5, 97.5], axis=0))


def train(path: str) -> None:
    model, rows, labels, _ = _load_table(path)
    model.fit(rows, labels).save_model(f"{path}.json")


def evaluate(path: str) -> None:
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

    model, rows, labels, cows = _load_table(path)
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    scores = cross_val_predict(model, rows, labels, groups=cows, cv=folds, method="predict_proba")

    def compute_metrics(sample: Any) -> list[float]:
        truth, score = labels[sample], scores[sample, 1]
        is_correct = (score >= 0.5) == truth
        return [roc_auc_score(truth, score), *(is_correct[truth == k].mean() for k in (0, 1))]

    _print_bootstrap(cows, compute_metrics)


def compare(directory: str) -> None:
    import pandas
    from sklearn.metrics import roc_auc_score

    first_run, second_run = map(pandas.read_csv, sorted(Path(directory).glob("*/predictions.csv")))
    labels, scores = (
        first_run["label"].to_numpy(),
        [run["score"].to_numpy() for run in (first_run, second_run)],
    )

    def compute_auc_difference(sample: Any) -> float:
        first, second = (roc_auc_score(labels[sample], run[sample]) for run in scores)
        return first - second

    _print_bootstrap(first_run["cow"], compute_auc_difference)


def associate(path: str) -> None:
    import matplotlib.pyplot as plt
    import pandas
    import statsmodels.api as sm

    table = pandas.read_csv(path)
    for name in table.columns.drop(["cow", "label"]):
        fit = sm.Logit(table["label"], sm.add_constant(table[name])).fit(disp=False)
        print(name, fit.pvalues[name])
        plt.plot(*zip(*sorted(zip(table[name], fit.predict(), strict=True)), strict=True))
    plt.savefig(f"{path}.png")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
