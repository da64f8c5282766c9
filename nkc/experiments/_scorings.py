"""Other ways to estimate the test log-likelihood of a fitted NKC or CVAE."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from nkc._arrays import blocks
from nkc.baselines import CVAE
from nkc.experiments._engine.spec import Settings
from nkc.experiments.splits import Split
from nkc.models.published import NKC


def nkc_scorings(
    model: NKC, split: Split, how: Settings, rng: np.random.Generator
) -> dict[str, float]:
    """Scores of the model exactly as published, with no tails, under each estimate of its Z.

    ``how`` has ``limits`` of integration, and ``proposals`` (a name in ``scipy.stats`` with a
    location and a scale) to try with each number of ``draws``.
    """
    h = model.transform(split.X_test)
    log_q = np.vecdot(h, model.transform_target(split.y_test)).mean()

    def score(points: np.ndarray, log_weights: np.ndarray) -> float:
        w = model.transform_target(points)
        log_z = [logsumexp(h[rows] @ w.T + log_weights, axis=1) for rows in blocks(len(h), len(w))]
        return float(log_q - np.concatenate(log_z).mean())

    ranges = {"range_data": (split.y_train.min(), split.y_train.max())}
    ranges |= {f"range_{limit}": (-limit, limit) for limit in how["limits"]}
    scores = {}
    for name, (low, high) in ranges.items():
        # The midpoint rule, even in asinh(y): finest near the data, where q varies most.
        edges = np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), 2001))
        scores[name] = score((edges[:-1] + edges[1:]) / 2, np.log(np.diff(edges)))
    for name, (family, location, scale) in how["proposals"].items():
        proposal = getattr(stats, family)(location, scale)
        for count in how["draws"]:
            points = proposal.rvs(count, random_state=rng)
            scores[f"{name}_{count}"] = score(points, -proposal.logpdf(points) - np.log(count))
    sampled = model.log_partition(split.X_test, "importance")[0]
    return scores | {"tails_sampled": float(log_q - sampled.mean())}


def cvae_scorings(
    model: CVAE, split: Split, how: Settings, rng: np.random.Generator
) -> dict[str, float]:
    """log mean p(y|x,z) over the prior, and log mean p(y|x,z) p(z)/q(z|x,y) over the encoder."""
    X, y = model._inputs(split.X_test), model._scaled(split.y_test[:, None])
    mu, log_sigma = model._encode(X, y)
    counts = how["draws"]
    totals = {f"{name}_{count}": 0.0 for name in ("prior", "encoder") for count in counts}
    for i in range(len(X)):
        noise = rng.standard_normal((max(counts), mu.shape[1]))
        z = mu[i] + np.exp(log_sigma[i]) * noise
        log_ratio = (np.vecdot(noise, noise) - np.vecdot(z, z)) / 2 + log_sigma[i].sum()
        for name, draws, log_weights in (("prior", noise, 0.0), ("encoder", z, log_ratio)):
            mean, log_std = (part[0, :, 0] for part in model._decode(X[[i]], draws))
            terms = stats.norm.logpdf(y[i, 0], mean, np.exp(log_std)) + log_weights
            running = np.logaddexp.accumulate(terms)
            for count in counts:
                totals[f"{name}_{count}"] += running[count - 1] - np.log(count)
    return {name: total / len(X) - np.log(model._y_scale[0]) for name, total in totals.items()}
