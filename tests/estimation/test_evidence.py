"""Thin directions count only if the classes differ along them, and rare values outvote nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gda

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")

BOTH = pytest.mark.parametrize("cls", [gda.LDA, gda.QDA])
ROWS = np.arange(4000)
y = ROWS % 2
X = np.random.default_rng(0).normal(size=(4000, 2)) + 1.5 * y[:, None]


def held_out(clf, rows):
    return clf.fit(rows[:2000], y[:2000]).score(rows[2000:], y[2000:])


@BOTH
@pytest.mark.parametrize("shrinkage", [None, "auto", 0])
def test_a_duration_hidden_in_two_timestamps(cls, shrinkage):
    rng = np.random.default_rng(1)
    start = 1.7e9 + 1e6 * rng.normal(size=4000)
    rows = np.c_[start, start + 10 * rng.normal(size=4000) + 40 * y]
    assert held_out(cls(shrinkage=shrinkage), rows) > 0.96


@BOTH
@pytest.mark.parametrize("decimals", [2, 8])
def test_the_rounding_of_a_derived_column(cls, decimals):
    kelvin = (X + 290).astype(np.float32)
    rows = np.c_[kelvin, kelvin[:, 0] * np.float32(1.8) - np.float32(459.67)].astype(float)
    clf = cls().fit(rows[:600], y[:600])
    assert clf.score(rows[2000:].round(decimals), y[2000:]) > held_out(cls(), X) - 0.01


@BOTH
def test_low_pass_signals_in_either_order(cls):
    bump = 0.7 * np.exp(-0.5 * ((np.arange(200) - 150) / 12) ** 2)
    spectra = np.fft.rfft(np.random.default_rng(1).normal(size=(4000, 200)) + y[:, None] * bump)
    signals = np.fft.irfft(spectra * (np.arange(101) < 16))
    assert held_out(cls(), signals) > 0.93
    backwards = cls().fit(signals[:, ::-1], y).predict_proba(signals[:, ::-1])
    assert_allclose(backwards, cls().fit(signals, y).predict_proba(signals), 0, 1e-8)


@pytest.mark.parametrize("values", [(0, 1), (5, 8), (1, 0), (-0.03, 31.6)])
@pytest.mark.parametrize("counts", [(0, 1), (1, 2), (1, 5), (3, 9)])
@pytest.mark.parametrize("n_dummies", [2, 8])
def test_rare_dummies(estimator, values, counts, n_dummies):
    places = ROWS[:, None] // 2 - 20 * np.arange(n_dummies)
    dummies = np.take(values, (places >= 0) & (places < np.take(counts, y)[:, None]))
    assert held_out(estimator(), np.c_[X, dummies]) > held_out(estimator(), X) - 0.01


def test_a_common_dummy_that_one_class_lacks_does_tell(estimator):
    dummy = y * (np.random.default_rng(1).random(4000) < 0.5)
    assert held_out(estimator(), np.c_[X, dummy]) > held_out(estimator(), X) + 0.03


@pytest.mark.parametrize("cls", [gda.QDA, gda.NaiveBayes])
def test_a_column_that_is_tight_in_one_class_is_no_dummy(cls):
    rows = np.c_[X, np.random.default_rng(1).normal(size=4000) * np.where(y, 0.05, 1)]
    assert held_out(cls(), rows) == held_out(cls(shrinkage=0), rows) > 0.96
    assert held_out(cls(), np.c_[rows, ROWS == 1]) > 0.93
