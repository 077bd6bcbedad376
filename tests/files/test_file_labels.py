"""Labels keep their meaning across files, formats and models."""

import numpy as np
import pyarrow as pa
import pytest

import gda
import gda.io
from file_samples import FEATURES, arrays, read, sample, write
from gda.io import CsvOptions
from gda.io.csv import blocks


def csv_with(path, labels):
    path.write_text("x,y\n" + "".join(f"{i % 7},{y}\n" for i, y in enumerate(labels)), "utf-8")
    return path


def counts(source, start=None, **options):
    found = gda.io.accumulate(start or gda.Moments(), source, "y", csv=CsvOptions(**options))
    pairs = zip(found.classes.tolist(), found.counts.tolist(), strict=True)
    return {repr(label): count for label, count in pairs}


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["0", "1", "-1", "10"], {"-1": 1, "0": 1, "1": 1, "10": 1}),
        (["1", "1.0", "2.00"], {"1": 2, "2": 1}),
        (["007", "7"], {"'007'": 1, "'7'": 1}),
        (["1.1", "1.10"], {"'1.1'": 1, "'1.10'": 1}),
        (["+1", "-1"], {"'+1'": 1, "'-1'": 1}),
        (["1", "9" * 19], {"'1'": 1, repr("9" * 19): 1}),
        (["TRUE", "False", "true"], {"False": 1, "True": 2}),
        (["true", "maybe"], {"'maybe'": 1, "'true'": 1}),
        (["None", "mild"], {"'None'": 1, "'mild'": 1}),
        (["caf\xe9", "cafe\u0301 "], {"'caf\xe9'": 2}),
    ],
)
def test_the_type_of_csv_labels(tmp_path, labels, expected):
    assert counts(csv_with(tmp_path / "a.csv", labels)) == expected


def test_a_late_name_makes_all_labels_text(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    first = csv_with(tmp_path / "a.csv", ["1", "2.0"] * 50)
    second = csv_with(tmp_path / "b.csv", ["1", "007"])
    assert counts([first, second]) == {"'007'": 1, "'1'": 51, "'2.0'": 50}


def test_options_for_labels(tmp_path):
    assert counts(csv_with(tmp_path / "a.csv", "12"), text_labels=True) == {"'1'": 1, "'2'": 1}
    assert counts(csv_with(tmp_path / "a.csv", ["EU", "NA"]), na_values=[]) == {
        "'EU'": 1,
        "'NA'": 1,
    }


def test_one_class_across_formats(tmp_path):
    typed = write(pa.table({"x": [1, 2], "y": pa.array([1, 2], pa.int8())}), tmp_path / "a.parquet")
    floats = write(pa.table({"x": [1, 2], "y": [1.0, 2.0]}), tmp_path / "b.parquet")
    text = csv_with(tmp_path / "c.csv", ["1", "2"])
    assert counts([typed, floats, text]) == counts([text, floats, typed]) == {"1": 3, "2": 3}
    names = csv_with(tmp_path / "d.csv", ["1", "b"])
    assert counts([typed, names]) == counts([names, typed]) == {"'1'": 2, "'2'": 1, "'b'": 1}


def test_training_on_keeps_the_type_of_the_classes(tmp_path):
    def start(labels):
        return gda.Moments().update(pa.table({"x": [1.0, 2.0]}), labels)

    assert counts(csv_with(tmp_path / "a.csv", "1"), start(["1", "b"])) == {"'1'": 2, "'b'": 1}
    with pytest.raises(ValueError, match="line 3, column 'y': the label is '007', but the other"):
        counts(csv_with(tmp_path / "a.csv", ["1", "007"]), start([1, 7]))


def test_a_missing_label_in_a_typed_file(tmp_path):
    for labels in (["a", None], [1.0, np.nan], pa.array(["a", None]).dictionary_encode()):
        with pytest.raises(ValueError, match=r"row 2, column 'y'.*missing"):
            counts(write(pa.table({"x": [1, 2], "y": labels}), tmp_path / "a.parquet"))


@pytest.mark.parametrize("other", ["Oak", "oak.", "\uff4f\uff41\uff4b"])
def test_labels_that_look_alike_are_pointed_out(tmp_path, other):
    with pytest.warns(UserWarning, match="different classes"):
        assert len(counts(csv_with(tmp_path / "a.csv", ["oak", other]))) == 2


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    ("trained", "stored"),
    [
        ((0, 1), ("0", "1")),
        (("0", "1"), (0, 1)),
        ((0.0, 1.0), (0, 1)),
        ((False, True), (0, 1)),
        ((False, True), ("FALSE", "TRUE")),
        ((7, 10), ("007", "010")),
        (("007", "7"), ("007", "7")),
        ((" a", "NA"), (" a", "NA")),
    ],
)
def test_evaluate_a_model_fitted_elsewhere(tmp_path, suffix, trained, stored):
    X, y = arrays(sample(classes=trained))
    model = gda.LDA().fit(X, y)
    source = write(sample(classes=stored), tmp_path / f"a{suffix}")
    assert gda.io.evaluate(model, source, "species", FEATURES).accuracy == model.score(X, y)


def test_evaluate_counts_a_new_label_as_wrong():
    model = gda.LDA().fit(*arrays(sample(classes=("ash", "elm"))))
    X, y = arrays(sample())
    found = gda.io.evaluate(model, sample(), "species", FEATURES)
    assert (found.accuracy, found.log_loss) == (model.score(X, y), np.inf)
    assert found.unknown_labels == ["oak"]
    assert found.confusion.sum(axis=1).tolist() == [30, 30, 30]
    with pytest.raises(ValueError, match="none of the labels"):
        gda.io.evaluate(model, sample(), "id", FEATURES)


@pytest.mark.parametrize("classes", [("007", "7"), (-1, 2**40), (False, True)])
def test_predictions_have_the_type_of_the_labels(tmp_path, classes):
    source = write(sample(classes=classes), tmp_path / "a.csv")
    fitted = gda.io.fit(gda.LDA(), source, "species", FEATURES)
    gda.io.predict(fitted, source, tmp_path / "out.parquet", proba=True)
    scored = read(tmp_path / "out.parquet")
    assert {repr(label) for label in scored["prediction"].to_pylist()} == set(map(repr, classes))
    assert scored.column_names[1:] == [f"proba_{label}" for label in classes]
