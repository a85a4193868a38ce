"""Time PyXAI's `sufficient_reason`. `explanations.py` runs this in PyXAI's own environment.

It reads a pickled forest and rows from stdin, and prints each row's seconds on a line of its own.
"""

import pickle
import sys
import time

from pyxai import Explaining, Learning

forest, rows, patience = pickle.load(sys.stdin.buffer)
_, model = Learning.ModelIO.import_models(forest, instances_type="tabular")
model.learner_information.feature_names = [*(f"x{i + 1}" for i in range(len(rows[0]))), "label"]
explainer = Explaining.initialize(model, features_type={"numerical": Learning.DEFAULT})
times = []
for row in rows:
    start = time.perf_counter()
    explainer.set_instance(row)
    explainer.sufficient_reason(time_limit=patience)
    times.append(min(time.perf_counter() - start, patience))
    if sum(times) > 3 * patience and len(times) % 2:
        break
print("\nseconds:", *times)
