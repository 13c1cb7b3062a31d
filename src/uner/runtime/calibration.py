from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .viterbi import Floats


class PlattScaler(NamedTuple):
    """A linear map of log odds, from a span's model probability to its calibrated probability of being correct."""

    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, probabilities: ArrayLike) -> Floats:
        return _sigmoid(self.slope * _logit(probabilities) + self.intercept)

    @classmethod
    def fit(cls, probabilities: Sequence[float], is_correct: Sequence[bool]) -> Self:
        """Logistic regression, L2-regularized towards the identity so that it converges on a tiny dev set."""
        features = np.stack([_logit(probabilities), np.ones(len(is_correct))], axis=1)
        prior = weights = np.array(cls())
        targets = np.array(is_correct)
        # The sigmoid's slope is at most 1/4, so this step never overshoots, unlike Newton's.
        step = np.linalg.inv(features.T @ features / 4 + np.eye(2))
        for _ in range(500):
            weights = weights - step @ (features.T @ (_sigmoid(features @ weights) - targets) + weights - prior)
        return cls(*weights.tolist())


def _logit(probabilities: ArrayLike) -> Floats:
    clipped = np.minimum(np.maximum(probabilities, 1e-6), 1 - 1e-6)
    return np.log(clipped / (1 - clipped))


def _sigmoid(log_odds: Floats) -> Floats:
    return (1 + np.tanh(log_odds / 2)) / 2
