"""Pickles of every release open and score as they did."""

import json
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from pickled_estimators import results
from saved_files import FIXTURES

PATHS = sorted((FIXTURES / "pickles").glob("*.pickle"))

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_released_pickle_scores_as_it_did(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    estimator = pickle.loads(path.read_bytes())
    for twin in (estimator, pickle.loads(pickle.dumps(estimator))):
        found = results(twin)
        assert found.keys() == expected.keys()
        assert found.get("predict") == expected.get("predict")
        for name in expected.keys() - {"predict"}:
            np.testing.assert_allclose(found[name], expected[name], 1e-9, 1e-12, err_msg=name)
    assert repr(clone(estimator)) == repr(estimator)
