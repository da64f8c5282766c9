"""AdaptiveNKC on heavy tails: its average mean and rare probabilities, over the true ones.

Run: python tests/benchmarks/tails.py [SEEDS]. A fit takes about ten seconds.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import nkc

LAWS = {"log-normal 1.5": stats.lognorm(1.5), "Pareto 2.5": stats.pareto(2.5)}
ROWS = 5000


def ratios(law, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (ROWS + 2000, 2))
    scale = np.exp(0.5 * X[:, 0])
    y = scale[:ROWS] * law.rvs(ROWS, rng)
    model = nkc.AdaptiveNKC(verbose=False, random_state=seed).fit(X[:ROWS], y)
    dist, new = model.predict_distribution(X[ROWS:]), scale[ROWS:]
    rare = {f"top {p:.2%}": dist.sf(new * law.isf(p)).mean() / p for p in (1e-2, 1e-3, 1e-4)}
    return {"mean": dist.mean().mean() / (new.mean() * law.mean()), **rare}


if __name__ == "__main__":
    seeds = range(100, 100 + int(sys.argv[1] if sys.argv[1:] else 10))
    for name, law in LAWS.items():
        table = pd.DataFrame([ratios(law, seed) for seed in seeds])
        print(name, table.agg(["mean", "min", "max"]).round(3), sep="\n", flush=True)
