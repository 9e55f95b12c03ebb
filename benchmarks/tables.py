"""The default attack on tables, beside noise.

    python benchmarks/tables.py [--tuning]

The reported data is scikit-learn's copy of the Wisconsin breast cancer set (Wolberg, Street and
Mangasarian). The constants were chosen on the sets that --tuning runs.
"""

import sys

import pandas as pd
from shared import fooled, heading, rate, row
from sklearn import datasets, ensemble, model_selection
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pinprick

MODELS = {
    "Logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    "A small network": make_pipeline(StandardScaler(), MLPClassifier(max_iter=999, random_state=0)),
    "Gradient boosting": ensemble.GradientBoostingClassifier(random_state=0),
    "A random forest": ensemble.RandomForestClassifier(30, random_state=0),
}
ATTACKS = {"`auto`": {}, "`auto` with scores": {"sees": "scores"}, "`noise`": {"attack": "noise"}}


def tuning_sets():
    patients, progress = datasets.load_diabetes(return_X_y=True, scaled=False)
    yield patients, (progress > 140).astype(int)
    yield datasets.load_wine(return_X_y=True)
    for seed, (classes, columns) in enumerate([(2, 20), (4, 40)]):
        shape = {"n_informative": columns // 2, "n_redundant": columns // 4, "n_classes": classes}
        yield datasets.make_classification(1000, columns, class_sep=1.5, random_state=seed, **shape)


def compare(x, y):
    known, held, known_labels, labels = model_selection.train_test_split(
        x, y, test_size=0.5, random_state=0
    )
    table = pd.DataFrame(held).add_prefix("column ").assign(label=labels)
    heading("Model", "n", *(f"{name}, {n}" for name in ATTACKS for n in (10, 100)))
    for name, model in MODELS.items():
        model.fit(known, known_labels)
        runs = [pinprick.run(model.predict_proba, table, **one) for one in ATTACKS.values()]
        rates = (rate(fooled(run, queries)) for run in runs for queries in (10, 100))
        row(name, runs[0].summary["correct"], *rates)


if __name__ == "__main__":
    reported = [datasets.load_breast_cancer(return_X_y=True)]
    for x, y in tuning_sets() if "--tuning" in sys.argv else reported:
        compare(x, y)
