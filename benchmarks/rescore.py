"""Print the cost of FNDCG for a new score on a Pool, under whichever fairrepro is imported.

This also runs under the last release, so it uses only the public API that both versions have.
"""

import json
from dataclasses import asdict, replace

import numpy as np

from benchmarks.inputs import make_input
from benchmarks.measure import measure_call
from fairrepro import metrics

ROW_COUNT = 2_000
SCORE_COUNT = 200


def main() -> None:
    data = make_input("mixed", ROW_COUNT)
    pool = metrics.Pool(data.X)
    scores = data.score + np.random.default_rng(1).normal(0, 0.3, (SCORE_COUNT, ROW_COUNT))
    metrics.fndcg(pool, data.y, data.score)  # compiles, and finds the input neighbours
    values, cost = measure_call(lambda: [metrics.fndcg(pool, data.y, score) for score in scores])
    cost_per_score = replace(cost, seconds=cost.seconds / SCORE_COUNT)
    print(json.dumps([np.mean(values), asdict(cost_per_score)]))


if __name__ == "__main__":
    main()
