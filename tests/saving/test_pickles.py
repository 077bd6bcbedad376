"""Pickles of every release open and score as they did."""

import io
import json
import pickle
import warnings

import numpy as np
import pytest
from sklearn.base import clone

import gda
from pickled_estimators import estimators, results
from saved_files import FIXTURES

PATHS = sorted((FIXTURES / "pickles").glob("*.pickle"))
with warnings.catch_warnings(action="ignore"):
    ESTIMATORS = estimators()

pytestmark = pytest.mark.filterwarnings("ignore::gda.SingularCovarianceWarning")


@pytest.mark.skipif(np.__version__ == "1.26.0", reason="it cannot read NumPy 2's pickles")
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


class PublicUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        if module.partition(".")[0] == "gda":
            assert module == "gda"
            assert name in gda.__all__
        return super().find_class(module, name)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickle_holds_public_names_and_a_version(name, monkeypatch):
    estimator = ESTIMATORS[name]
    twin = PublicUnpickler(io.BytesIO(pickle.dumps(estimator))).load()
    assert results(twin) == results(estimator)
    with monkeypatch.context() as patch:
        patch.setattr("gda.saving.archive.FORMAT_VERSION", 99)
        newer = pickle.dumps(estimator)
    with pytest.raises(ValueError, match="version 99, newer"):
        pickle.loads(newer)
