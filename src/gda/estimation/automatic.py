"""The automatic estimate: tuned shrinkage, pooling of the classes' shapes, and a temperature.

Each covariance becomes ``own * its own + common * the pooled one + shrinkage * the target``.
"""

from typing import NamedTuple

import numpy as np

from gda._base.batch import PerModel, per_model
from gda._base.locks import cached_property
from gda._base.typing import Floats
from gda.estimation.columns import FLOOR, NEGLIGIBLE
from gda.estimation.directions import Directions, along_axes
from gda.estimation.evidence import WeakSpreads
from gda.estimation.result import Estimate
from gda.estimation.sample import Sample
from gda.estimation.shrinkage import Target
from gda.estimation.tuning import Spectrum, believed_sizes, calibration, tuned_ridge
from gda.gaussians import Calibration, Columns, Covariances, SharedCovariance, SharedLowRank
from gda.gaussians.cholesky import reciprocal

# For a model that leaves out the correlations: how far it is tempered for counting evidence more
# than once, and how far the noise in its variances exceeds that of Gaussian rows.
_NEGLECT, _VARIANCE_DOUBT = 0.3, 4.0
# In more directions, the errors of a shape add up faster than each row can make good.
_MANY_DIRECTIONS = 50
# Rows that are not Gaussian may gain from shrinkage however many they are, so nudges start here.
_LEAST_RIDGE = 0.003


class Nudge(NamedTuple):
    """Factors on the odds that were found: of the target, and of a class's own covariance."""

    ridge: float = 1.0
    own: float = 1.0


class _Shapes(NamedTuple):
    """How the classes' covariances differ from the pooled one."""

    #: By class: its size over the pooled one's.
    sizes: Floats
    #: The mean squared difference of shape, beyond chance.
    signal: PerModel
    #: The rows that a class needs to keep half of its own shape.
    half_rows: PerModel
    #: The effective number of directions, for differences of size.
    breadth: PerModel


class _Amounts(NamedTuple):
    #: By covariance, before shrinkage: the weights of its own and of the pooled one.
    own: Floats
    common: Floats
    #: By covariance: what the target is multiplied by.
    sizes: Floats
    #: By class: how far its shape then is from the pooled one's.
    divergences: Floats
    pooling: PerModel
    shrinkage: PerModel


class Automatic:
    """The work that the estimates of one sample share."""

    def __init__(self, sample: Sample, directions: Directions, weak: WeakSpreads | None) -> None:
        self.sample, self.weak, used = sample, weak, sample.columns.used
        self.is_apart = sample.pooled.fits_columns_apart
        variances, centres = directions.variances, directions.centres
        target = Target(sample, "diagonal" if self.is_apart else sample.options.shrinkage_target)
        self.target, self._directions = target.shape, directions
        self.is_resizable = target.is_default or directions.kept is None
        if not target.is_default and used.any():  # then the axes are those that it has too
            self.target.scale(target.sizes(sample.balanced, always=True))
            gaps = sample.present_means - sample.present_means[..., :1, :]
            variances, centres = along_axes(*target.lens_on(sample.balanced, gaps))
        elif len(directions.allowed):  # narrowed, so that it does not drown them
            deviations = np.sqrt(sample.columns.variances)[:, None]
            vectors, shares = directions.decisive * deviations, 1 - directions.allowed
            self.target = SharedLowRank.diagonal_less(self.target.variances[0], vectors, shares)
        degrees = np.array(max(sample.row_degrees.sum(), 1.0))
        self.spectrum = Spectrum(
            variances, centres, sample.rows[sample.present], degrees, np.array(used.sum(), float)
        )
        # The pooled variances alone are their own target.
        self.ridge = (
            FLOOR if self.is_apart or not used.any() else per_model(tuned_ridge(self.spectrum))
        )

    @cached_property
    def _idle(self) -> Covariances:
        """The target along the directions that are redundant."""
        columns, kept, redundant = (
            self.sample.columns,
            self._directions.kept,
            self._directions.redundant,
        )
        deviations = np.sqrt(columns.variances)[..., None]
        if self.sample.is_batch and redundant:
            return SharedCovariance(
                SharedCovariance.products_of((redundant() * deviations).swapaxes(-1, -2))
            )
        assert kept is not None
        live, vectors = columns.variances * ~columns.separating, kept() * deviations
        return SharedLowRank.diagonal_less(live, vectors, np.ones(vectors.shape[1]))

    def _mended(self, covariances: Covariances, help: float) -> Covariances:
        """With the variances that rest on few rows replaced, and their correlations dropped."""
        if self.weak is not None:
            weakness = help * (1 - self.sample.options.pooling) * self.weak.weakness
            covariances.scale_columns(np.sqrt(1 - weakness))
            covariances.add_variances(weakness * self.weak.variances, np.ones(len(covariances)))
        return covariances

    @cached_property
    def _shapes(self) -> _Shapes:
        sample, own = self.sample, self.sample.covariances
        degrees = sample.row_degrees * ~sample.borrowers
        total = max(degrees.sum(), NEGLIGIBLE)
        if self.weak is None:
            lens = sample.balanced.copy()
        else:  # what all classes are given must not pass for their shape
            own = self._mended(own.copy(), 1)
            lens = own.total(degrees / total)
        self.target.add_to(lens, np.atleast_1d(self.ridge))
        lens.factor_on(sample.columns.used, sample.options.n_threads)
        fitted = self.spectrum.variances / (self.spectrum.variances + self.ridge)
        count = per_model(fitted.sum(axis=-1)) + NEGLIGIBLE
        breadth = per_model(np.square(fitted).sum(axis=-1))
        traces, squares = own.traces(lens)
        sizes = np.maximum(traces / count, 1e-12)
        mean = per_model(own.total(degrees / total / sizes).traces(lens)[1][..., 0])
        seen = per_model(squares / sizes**2 @ degrees) - total * mean
        chance = 2 * count if self.is_apart else count**2 + breadth
        signal = (
            np.maximum((seen - (np.count_nonzero(degrees) - 1) * chance) / total, 0) + 1e-9 * chance
        )
        noise = chance / signal
        half_rows = (
            _VARIANCE_DOUBT * (1 + noise)
            if self.is_apart
            else count * (1 + count / _MANY_DIRECTIONS) + noise
        )
        return _Shapes(sizes, signal, half_rows, breadth)

    def _amounts(self, nudge: Nudge | None) -> _Amounts:
        sample, G = self.sample, len(self.sample.covariances)
        log_targets: Floats
        own, common, log_targets = np.ones(G), np.zeros(G), np.zeros(G)
        divergences, kept = np.zeros(len(sample.rows)), 0.0
        # One amount for all classes, or a direction with no spread would tell them apart.
        shrinkage = self.ridge / (1 + self.ridge)
        if sample.pooling.shares[sample.present[:G]].min(initial=1) < 1:
            sizes, signal, half_rows, breadth = self._shapes
            degrees = sample.row_degrees * ~sample.borrowers
            shares = degrees / max(degrees.sum(), NEGLIGIBLE)
            odds = degrees / half_rows
            shrinkage = shrinkage * (1 - per_model(odds / (1 + odds) @ shares))
            if nudge:
                odds *= nudge.own * np.clip(shares @ odds, 0.05, 1) / max(shares @ odds, NEGLIGIBLE)
            doubt = 1 / max(nudge.own, 1e-9) if nudge else 1
            log_sizes, log_targets = believed_sizes(sizes, degrees, doubt)
            # Beside larger differences of shape, one of size mostly shows heavy tails.
            by_size = breadth * per_model(np.square(log_sizes) @ shares)
            trust = by_size / (by_size + doubt * signal + NEGLIGIBLE)
            log_sizes, log_targets = trust * log_sizes, trust * log_targets
            keep = odds / (1 + odds)
            own, common = np.exp(log_sizes) * keep / sizes, np.exp(log_sizes) * (1 - keep)
            divergences, kept = (
                (keep * signal + breadth * log_sizes**2) / 2,
                per_model(keep @ shares),
            )
        if nudge:
            ridge = max(shrinkage / (1 - shrinkage), _LEAST_RIDGE) * nudge.ridge
            shrinkage = ridge / (1 + ridge)
        # Friedman's lambda, which counts a class's own rows among those of all.
        pooling = (1 - kept) / (1 - kept + kept * np.count_nonzero(sample.present))
        return _Amounts(
            own,
            common,
            np.exp(log_targets),
            divergences,
            pooling,
            np.maximum(shrinkage, FLOOR),
        )

    def nudges(self) -> list[Nudge]:
        """Worth trying: near this estimate, and out to heavy shrinkage and to no pooling."""
        shrinkage = self._amounts(Nudge()).shrinkage
        step = max(2 * (1 - shrinkage) / shrinkage, 10) ** (1 / 3)
        ridges = 1.0, 0.25, step, step**2, step**3, 0.01
        return [Nudge(ridge, own) for own in (1.0, 0.2, 0.0, 5.0, 1e3) for ridge in ridges]

    def pair(self, nudge: Nudge) -> tuple[float, float]:
        """The `pooling` and `shrinkage` that come nearest to it."""
        *_, pooling, shrinkage = self._amounts(nudge)
        return float(pooling), float(shrinkage)

    def estimate(self, help: float, nudge: Nudge | None = None) -> Estimate:
        """From the textbook's at a `help` of 0 to the automatic one at 1.

        Unless there is a `nudge`, the sample's covariances are overwritten.
        """
        sample, used, G = self.sample, self.sample.columns.used, len(self.sample.covariances)
        own, common, sizes, divergences, pooling, amount = self._amounts(nudge)
        own, common = 1 - help + help * (1 - amount) * own, help * (1 - amount) * common
        shrinkage = np.maximum(help * amount, FLOOR) * np.ones(G)

        pooled = sample.balanced
        covariances = self._mended(sample.covariances.copy() if nudge else sample.covariances, help)
        pooled.add_to(covariances.scale(own), common)
        # Where no class has any spread, their sizes must not tell them apart either.
        sizes = sizes if self.is_resizable else np.ones(G)
        self.target.add_to(covariances, shrinkage * sizes)
        if self._directions.kept and (sizes != 1).any():
            self._idle.add_to(covariances, shrinkage * (1 - sizes))
        covariances = covariances.for_factoring()
        if not covariances.factor_on(used, sample.options.n_threads).factors.least_shares.all():
            raise ValueError("the covariance is singular even after shrinkage: rescale the columns")
        # Tempering moves few labels, so it can fade later than the rest without making a cliff.
        ridge = help * amount / (1 - help * amount)
        tempered = self._calibration(ridge, divergences[..., sample.present], help**0.25)
        found = sample.estimate(covariances, Columns.of(used), shrinkage, own, tempered)
        assert found.support is not None
        found.support.own[:] += (
            common * sample.degrees[:G] * reciprocal(sample.degrees.sum(keepdims=True))
        )
        return found._replace(pooling=help * pooling * (G > 1))

    def _calibration(self, ridge: PerModel, divergences: Floats, help: float) -> Calibration | None:
        sample, p = self.sample, int(self.sample.columns.used.sum())
        # One column keeps the textbook's scores, unless the automatic ones were asked for.
        if divergences.shape[-1] < 2 or p <= (sample.options.shrinkage is None):
            return None
        neglect = _NEGLECT * (1 - 1 / p) + NEGLIGIBLE if self.is_apart else 0
        sharpness, found = calibration(self.spectrum, np.atleast_1d(ridge), divergences, neglect)
        biases = np.zeros(sample.means.shape[:-1])
        biases[..., sample.present] = help * found
        return Calibration(1 / (1 - help + help * per_model(sharpness) + NEGLIGIBLE), biases)
