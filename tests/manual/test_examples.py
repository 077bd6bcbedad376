"""Each example runs, draws its picture, and shows what docs/examples.md says that it shows."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the percentages on each line that an example prints."""

    def percentages(name):
        picture = tmp_path / "picture.png"
        monkeypatch.setattr(sys, "argv", [name, str(picture)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        assert plt.imread(picture).std() > 0
        lines = capsys.readouterr().out.splitlines()
        return [[float(number) for number in re.findall(r"([\d.]+)%", line)] for line in lines]

    plt.switch_backend("agg")
    yield percentages
    plt.close("all")


def test_only_qda_follows_unequal_covariances(run):
    excess = [error - bayes for error, bayes in run("boundaries.py")]
    assert [each < 0.5 for each in excess] == [True, True, False, True]


def test_lda_learns_sooner_and_logistic_regression_ignores_strays(run):
    lda, logistic, lda_strays, logistic_strays = run("generative_discriminative.py")
    assert lda[0] < logistic[0]
    assert lda[-1] == pytest.approx(logistic[-1], abs=0.2)
    assert logistic_strays[-1] < lda_strays[-1] - 5


def test_the_whitened_detector_finds_faces(run):
    _, (detector,), (svm,) = run("hog_detector.py")
    assert detector >= svm >= 90


def test_a_stream_of_classes_is_remembered_and_strangers_are_rejected(run):
    (unknown, known), (accuracy, _) = run("incremental.py")
    assert unknown > 85
    assert known < 10
    assert accuracy > 97


def test_decoding_beats_chance_only_after_the_stimulus(run):
    before, after = run("decoding.py")[-1]
    assert before == 0
    assert after > 30


def test_templates_recover_the_whole_key(run):
    (few,), _, (many,) = run("template_attack.py")
    assert few < many == 100
