"""The peer's side of courses.py, for a Python that has leaspy: FITTED EARLIER LAST ITERATIONS.

It prints its processor seconds, and writes its forecasts over LAST.
"""

import sys
import time
from contextlib import redirect_stdout

import pandas as pd
import torch
from leaspy.models import LogisticModel

torch.set_num_threads(1)
fitted, earlier, last = (
    pd.read_csv(x, dtype={"ID": str}).set_index(["ID", "TIME"]) for x in sys.argv[1:4]
)
began = time.process_time()
with redirect_stdout(sys.stderr):
    model = LogisticModel(name="logistic", source_dimension=fitted.shape[1] - 1)
    model.fit(fitted, "mcmc_saem", n_iter=int(sys.argv[4]), seed=0, progress_bar=False)
    own = model.personalize(earlier, "scipy_minimize", seed=0, progress_bar=False)
    forecasts = model.estimate(last.index, own)
print(time.process_time() - began)
forecasts.to_csv(sys.argv[3])
