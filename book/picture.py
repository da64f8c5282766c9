"""Draw the picture on the front page and in the README."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import nkc
from nkc import plots

X, y, _ = nkc.data.make_branches(2000, random_state=0)
model = nkc.AdaptiveNKC(verbose=False, random_state=0).fit(X, y)
x_grid, y_grid = np.linspace(0, 1, 201)[:, None], np.linspace(-1.3, 2.3, 301)
dist = model.predict_distribution(x_grid)

plt.style.use(plots.STYLE)
fig, (left, right) = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(8, 2.2))
left.plot(X, y, ".", markersize=1.5)
left.plot(x_grid, dist.mean())
left.set(title="A regression predicts the gap", xlabel="x", ylabel="y")
plots.density_map(dist, x_grid, y_grid, ax=right)
right.set(title="A conditional density finds both branches", ylabel="", ylim=y_grid[[0, -1]])
fig.savefig(Path(__file__).parent / "_static" / "fork.png", dpi=130, metadata={"Software": None})
