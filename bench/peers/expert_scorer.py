"""What the expert NumPy code makes of each block of scores while it is still in cache.

Like the fit it checks nothing, and it returns matrices in whichever order is the cheaper.
"""

import numpy as np
from scipy.special import fdtrc

from peers.blocks import scratch_space


def _winners(scores):
    if not scores.flags.c_contiguous or len(scores) > 255 or scores.shape[1] < 256:
        return scores.T.argmax(axis=1)
    # argmax down a short axis pays a call per row; these four passes are all vectorised.
    countdown = np.arange(len(scores), 0, -1, dtype=np.uint8)[:, None]
    return len(scores) - ((scores == scores.max(axis=0)).view(np.uint8) * countdown).max(axis=0)


def _exponentiate(scores):
    """Turn scores into odds against the best, in place; return the best scores."""
    best = scores.max(axis=0)
    scores -= best
    np.exp(scores, out=scores)
    return best


class Scorer:
    """A function of expert_kernels.py, run on a schedule. `order` is that of its `scores.T`."""

    def __init__(self, score, K, schedule, order="F"):
        self.score, self.K, self.schedule, self.order = score, K, schedule, order

    def _each_block(self, X, finish):
        def work(blocks):
            scratch = scratch_space(X.dtype)
            for rows in blocks:
                finish(self.score(X[rows], scratch), rows)

        self.schedule.run(len(X), work)

    def _fill(self, X, out, ending):
        def finish(scores, rows):
            out[rows] = ending(scores)

        self._each_block(X, finish)
        return out

    def _matrix(self, X):
        return np.empty((len(X), self.K), X.dtype, self.order)

    def predict(self, X):
        return self._fill(X, np.empty(len(X), np.int64), _winners)

    def predict_proba(self, X):
        out = self._matrix(X)

        def finish(scores, rows):
            _exponentiate(scores)
            np.multiply(scores, 1 / scores.sum(axis=0), out=out[rows].T)

        self._each_block(X, finish)
        return out

    def scores(self, X):
        return self._fill(X, self._matrix(X), np.transpose)

    def log_sum_exp(self, X):
        def ending(scores):
            return _exponentiate(scores) + np.log(scores.sum(axis=0))

        return self._fill(X, np.empty(len(X), X.dtype), ending)

    def typicality(self, X, constants, counts, degrees):
        """Hotelling's tail. The scores must be `constants - squared distance / 2`."""
        p, spare = X.shape[1], degrees - X.shape[1] + 1
        scales = 2 * spare / (degrees * p * (1 + 1 / counts))

        def ending(scores):
            best = _winners(scores)
            return fdtrc(p, spare[best], scales[best] * (constants[best] - scores.max(axis=0)))

        return self._fill(X, np.empty(len(X), X.dtype), ending)

    def predict_top_k(self, X, k):
        """By k rounds of argmax, which beats `argpartition` for a small k."""
        labels, probabilities = np.empty((k, len(X)), np.int64), np.empty((k, len(X)), X.dtype)

        def finish(scores, rows):
            _exponentiate(scores)
            totals, each_row = scores.sum(axis=0), np.arange(scores.shape[1])
            for rank in range(k):
                labels[rank, rows] = _winners(scores)
                chosen = labels[rank, rows], each_row
                np.divide(scores[chosen], totals, out=probabilities[rank, rows])
                scores[chosen] = -1

        self._each_block(X, finish)
        return labels.T, probabilities.T
