"""An exact model in which only the classes that had new rows are fitted again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gda._base.typing import Floats
from gda.estimation import estimate
from gda.estimation.directions import THIN
from gda.estimation.evidence import weak_spreads
from gda.estimation.sample import Sample
from gda.fitting.reuse.running import Reuse, Running, log_of
from gda.gaussians import ClassCovariances, Formula, Gaussians
from gda.model import Model
from gda.moments import Moments
from gda.options import Options
from gda.scoring.outputs import MAHALANOBIS
from gda.scoring.scorer import Scorer, scorer_of

# Smaller covariances, in bytes, are sooner all fitted again.
_WORTH_PATCHING = 1 << 21


class Patched(Reuse):
    def __init__(self, base: Model) -> None:
        super().__init__(base)
        moments = base.moments
        assert moments is not None
        self._stamp = moments.changes().stamp
        self._scorer: Scorer | None = None
        #: By class that has changed: what measures its distances, and its density's peak.
        self._patches: dict[int, tuple[Scorer, float]] = {}

    @staticmethod
    def serves(model: Model) -> bool:
        """Whether each covariance is a matrix that is made of its own class's rows alone."""
        options, found, amount = model.options, model.estimate, model.options.shrinkage or 0
        covariances, support = found.gaussians.covariances, found.support
        if len(covariances) < 3 or covariances.nbytes < _WORTH_PATCHING or support is None:
            return False
        if options.pooling or options.half_life or found.age or isinstance(amount, str):
            return False
        is_dense = isinstance(covariances, ClassCovariances)
        # The default target is made of all the rows.
        has_own_target = not (amount and np.array_equal(options.shrinkage_target, "diagonal"))
        is_as_asked = (found.shrinkage == amount).all() and support.own.all()
        return bool(is_dense and has_own_target and is_as_asked and found.gaussians.used.all())

    def suits(self, options: Options) -> bool:
        return options.refresh is None and super().suits(options)

    def running(
        self, moments: Moments, options: Options, model: Callable[[], Model]
    ) -> Running | None:
        fitted, (classes, census, stamp, changed, _) = self._fitted, moments.changes(self._stamp)
        patches = dict(self._patches)
        if len(classes) != len(fitted.means) or 2 * len({*patches, *changed}) > len(classes):
            return None
        priors = options.class_priors(classes, census.counts)
        if options.shrinkage is None and weak_spreads(
            Sample(moments.variances_alone(), Options("nb"), priors)
        ):
            return None
        for k in changed.tolist():
            if (own := self._alone(moments.of_class(k), options)) is None:
                return None
            patches[k] = scorer_of(own, (MAHALANOBIS,)), own.log_normalisers[0]
        scorer = self._scorer = self._scorer or scorer_of(fitted, (MAHALANOBIS,))
        self._stamp, self._patches = stamp, patches

        def function(rows: Floats) -> Floats:
            distances = scorer.score_rows(rows, options.n_threads)["values"]
            for k, (own, _) in patches.items():
                distances[:, k] = own.score_rows(rows, 1)["values"][:, 0]
            return -0.5 * distances

        peaks = fitted.log_normalisers.copy()
        peaks[list(patches)] = [peak for _, peak in patches.values()]
        offsets, origin = log_of(priors) + peaks, np.zeros(len(fitted.used))
        formula = Formula(
            origin,
            fitted.deviations,
            0,
            offsets - offsets.max(),
            covariances=fitted.covariances,
            function=function,
        )
        return Running(moments, classes, census, options, formula, model)

    @staticmethod
    def _alone(moments: Moments, options: Options) -> Gaussians | None:
        """One class's Gaussian, unless it would bring help for the others."""
        try:
            found = estimate(
                moments, replace(options, priors=None, shrinkage=options.shrinkage or 0)
            )
        except ValueError:
            return None
        own = found.gaussians
        is_thin = own.covariances.factors.least_shares[0] < THIN * len(own.used)
        is_plain = own.used.all() and found.shrinkage[0] == (options.shrinkage or 0)
        return own if is_plain and not is_thin else None
