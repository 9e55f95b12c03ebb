"""A regression on a table: the progress of diabetes (Efron, Hastie, Johnstone and Tibshirani).

uv run --with scikit-learn --with pandas python examples/table.py
"""

from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import pinprick

patients, progress = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = GradientBoostingRegressor(random_state=0).fit(patients[:340].to_numpy(), progress[:340])

# Can errors of measurement, of 2% of each column's range, move the forecast by a fifth?
fixed = {"age": {"eps": 0}, "sex": {"eps": 0}}
run = pinprick.run(
    model.predict, patients[340:], eps="2%", tolerance="20%", columns=fixed,
    out="pinprick-runs/table",
)  # fmt: skip
print(run, run.summary["reading"], sep="\n")
