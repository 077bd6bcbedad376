"""The `gda` command."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import gda
from file_samples import FEATURES, arrays, assert_same_moments, read, sample, write
from gda.cli import run
from gda.cli.grammar import parse
from wide import factor_data

TABLE = sample()
X, Y = arrays(TABLE)
FRAME = TABLE.select(FEATURES)
FIT = "fit trees.csv --label species --exclude id"
ON_POSIX = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits or a terminal")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(TABLE, tmp_path / "trees.csv")
    gda.LDA().fit(FRAME, Y).save("model.gda")
    return tmp_path


@pytest.fixture
def command(capsys):
    def command(line, *more, status=0):
        assert run([*line.split(), *more]) == status
        return capsys.readouterr()

    return command


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_same_model(path, estimator):
    model, expected = gda.load(path), estimator.fit(FRAME, Y)
    np.testing.assert_allclose(
        model.predict_proba(FRAME), expected.predict_proba(FRAME), atol=1e-10
    )
    assert model.predict(FRAME).tolist() == expected.predict(FRAME).tolist()


def test_fit_predict_evaluate(command, folder):
    assert command(f"{FIT} -o m.gda") == ("LDA: 90 rows, 3 features, 3 classes -> m.gda\n", "")
    printed = command("predict m.gda trees.csv -o out.parquet --proba --keep id --json").out
    assert json.loads(printed) == {"n_rows": 90, "output": "out.parquet"}
    scored, expected = read(folder / "out.parquet"), gda.LDA().fit(X, Y)
    assert scored.column_names == ["id", "prediction", "proba_ash", "proba_elm", "proba_oak"]
    np.testing.assert_allclose(scored["proba_oak"], expected.predict_proba(X)[:, 2], atol=1e-10)

    found = json.loads(command("evaluate m.gda trees.csv --label species --json").out)
    confusion = metrics.confusion_matrix(Y, expected.predict(X)).tolist()
    assert found["accuracy"] == pytest.approx(expected.score(X, Y))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(Y, expected.predict_proba(X)))
    assert found["confusion_matrix"] == confusion
    lines = command("evaluate m.gda trees.csv --label species").out.splitlines()
    assert lines[1].split() == ["accuracy", f"{expected.score(X, Y):.4f}"]
    assert lines[-1].split() == ["oak", *map(str, confusion[2])]


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("--model qda --pooling 0.3 --shrinkage auto", gda.QDA(pooling=0.3, shrinkage="auto")),
        ("--model nb --ddof 0 --priors uniform", gda.NaiveBayes(ddof=0, priors="uniform")),
        (
            "--shrinkage .2 --shrinkage-target identity --rank 1 --n-threads 1",
            gda.LDA(shrinkage=0.2, shrinkage_target="identity", rank=1),
        ),
        (
            "--priors oak=.7,ash=.1,elm=.2 --half-life 30",
            gda.LDA(priors=[0.1, 0.2, 0.7], half_life=30),
        ),
        ("--cost 0,1,1;9,0,9;1,1,0", gda.LDA(cost=[[0, 1, 1], [9, 0, 9], [1, 1, 0]])),
    ],
)
def test_options_as_flags(command, flags, estimator):
    command(f"{FIT} {flags} -o m.gda")
    assert_same_model("m.gda", estimator)
    assert gda.load("m.gda").options.n_threads is None


def test_priors_by_a_label_that_is_a_number(command, folder):
    write(sample(classes=(2, 10)), folder / "trees.csv")
    facts = json.loads(command(f"{FIT} --priors 10=0.25,2=0.75 -o m.gda --json").out)
    assert (facts["classes"], facts["priors"]) == ([2, 10], [0.75, 0.25])


def test_resume_keeps_the_options_unless_told(command, folder):
    write(TABLE.slice(0, 50), folder / "trees.csv")
    write(TABLE.slice(50).select([4, 3, 2, 1, 0]), folder / "later.parquet")
    command(f"{FIT} --model qda --pooling 0.5 --half-life 40 -o m.gda")
    command("fit later.parquet --label species --resume m.gda -o m.gda")
    assert_same_model("m.gda", gda.QDA(pooling=0.5, half_life=40))
    command("fit --resume m.gda --model lda --rank 1 -o lda.gda")
    assert_same_model("lda.gda", gda.LDA(half_life=40, rank=1))


def test_merge_shards_of_one_class(command, folder):
    for label in ("ash", "elm", "oak"):
        write(TABLE.filter(label == Y), folder / "trees.csv")
        assert "--partial" in command(f"{FIT} -o {label}.gda", status=1).err
        command(f"{FIT} --partial -o {label}.gda")
    command("merge oak.gda ash.gda elm.gda -o all.gda")
    assert_same_model("all.gda", gda.LDA())


def test_saved_moments(command):
    gda.Moments().update(FRAME[:40], Y[:40]).save("a.gda")
    gda.Moments().update(FRAME[40:], Y[40:]).save("b.gda")
    command("merge a.gda b.gda -o all.gda")
    assert_same_moments(gda.load("all.gda"), gda.Moments().update(X, Y))
    assert "90 rows" in command("info all.gda").out
    command("fit --resume all.gda --model qda -o m.gda")
    assert_same_model("m.gda", gda.QDA())


def test_info(command):
    assert command("info model.gda").out.strip() == str(gda.load("model.gda").summary()).strip()
    facts = json.loads(command("info model.gda --json").out)
    assert (facts["model"], facts["features"], facts["counts"]) == ("lda", FEATURES, [30] * 3)


def test_a_logistic_model_and_a_background(command, folder):
    logistic = gda.LogisticRegression().fit(FRAME, Y)
    logistic.save("m.gda")
    command("predict m.gda trees.csv -o out.csv --n-threads 1")
    assert read(folder / "out.csv")["prediction"].to_pylist() == logistic.predict(FRAME).tolist()
    assert command("info m.gda").out == "LogisticRegression: 3 features, 3 classes\n"
    assert "cannot be resumed or merged" in command("merge model.gda m.gda -o a.gda", status=1).err
    gda.Background().fit(X).save("m.gda")
    assert command("info m.gda").out == "Background: 90 rows, 3 features\n"
    assert "no classes" in command("predict m.gda trees.csv -o out.csv", status=1).err


def test_export(command):
    onnxruntime = pytest.importorskip("onnxruntime")
    command("export model.gda -o model.onnx --dtype float64")
    labels, _ = onnxruntime.InferenceSession("model.onnx").run(None, {"X": X})
    assert labels.tolist() == gda.LDA().fit(X, Y).predict(X).tolist()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit trees.csv -o model.gda", 2, "--label"),
        ("fit --label species -o model.gda", 2, "DATA"),
        (f"{FIT} --modle qda -o model.gda", 2, "--modle"),
        (f"{FIT} --shrinkage lots -o model.gda", 2, "'lots' is not a number"),
        (f"{FIT} --cost 0,1;1 -o model.gda", 2, "K rows of K numbers"),
        (f"{FIT} --shrinkage ledoit-wolf -o model.gda", 1, "second pass"),
        (f"{FIT} --pooling 0.5 -o model.gda", 1, "--pooling goes with --model qda"),
        (f"{FIT} --priors 0.5,0.5 -o model.gda", 1, "3 classes"),
        (f"{FIT} --model qda --resume model.gda -o model.gda", 1, "QDA cannot be fitted"),
        (f"{FIT} -o trees.csv", 1, "one of the inputs"),
        (f"{FIT} -o other.csv", 1, "end the name in .gda"),
        (f"{FIT} -o nowhere/model.gda", 1, "cannot write"),
        ("fit absent.csv --label y -o model.gda", 1, "absent.csv: No such file"),
        ("fit trees.csv --label kind -o model.gda", 1, "no column 'kind'"),
        ("fit trees.csv --label id -o model.gda", 1, "out with --features or --exclude"),
        ("predict model.gda trees.csv -o trees.csv", 1, "one of the inputs"),
        ("predict model.gda trees.csv -o model.gda", 1, "cannot tell the format"),
        ("predict model.gda trees.csv -o out.csv --keep id,id", 1, "two columns named 'id'"),
        ("predict trees.csv model.gda -o out.csv", 1, "cannot load trees.csv"),
        ("merge model.gda model.gda -o model.gda", 1, "one of the inputs"),
        ("export model.gda -o model.gda", 1, "one of the inputs"),
        ("info .", 1, "."),
    ],
)
def test_an_error_is_one_line_and_harms_nothing(command, folder, line, status, message):
    before = contents(folder)
    out, err = command(line, status=status)
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith("gda: error: ")
    assert message in err
    assert contents(folder) == before


def test_names_stay_text_on_a_terminal(command, folder):
    classes = ("\x1b[2Jash", "[bold]elm[/]", ":oak:\u202e")
    table = sample(classes=classes).rename_columns({"width": "[/w], \x1b]0;\x07"})
    write(table, folder / "trees.csv")
    features = 'length,"[/w], \x1b]0;\x07"'
    printed = "".join(
        [
            *command("fit trees.csv --label species -o m.gda --features", features),
            *command("evaluate m.gda trees.csv --label species"),
            *command("info m.gda"),
            *command("predict m.gda -o out.csv", "\x1b[31m[/x].csv", status=1),
        ]
    )
    assert not set(printed) & set("\x1b\x07\u202e")
    assert all(text in printed for text in ("\\x1b[2Jash", "[bold]elm[/]", ":oak:", "[/x].csv"))
    assert json.loads(command("info m.gda --json").out)["classes"] == sorted(classes)


@pytest.mark.parametrize("name", ["", "fit", "predict", "evaluate", "merge", "info", "export"])
def test_help_has_examples_that_parse(capsys, name):
    with pytest.raises(SystemExit, match="0"):
        run([*name.split(), "--help"])
    examples = capsys.readouterr().out.partition("examples:")[2].strip().splitlines()
    commands = [parse(shlex.split(example)[1:]).command for example in examples]
    assert (name or "fit") in commands


def process(line, *python_flags, **settings):
    arguments = [sys.executable, *python_flags, "-m", "gda", *line.split()]
    return subprocess.run(arguments, text=True, **{"capture_output": True, **settings})


@pytest.mark.parametrize(
    "line", ["--help", f"{FIT} -o m.gda", "predict model.gda trees.csv -o o.csv"]
)
def test_a_run_imports_neither_scikit_learn_nor_pandas(line):
    done = process(line, "-X", "importtime", check=True)
    modules = {entry.rpartition("|")[2].strip() for entry in done.stderr.splitlines()}
    assert "gda.cli.grammar" in modules
    assert not modules & {"sklearn.base", "pandas.core.frame"}


@ON_POSIX
def test_a_terminal_gets_a_progress_bar():
    ours, theirs = os.openpty()
    settings = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": theirs}
    done = process(f"{FIT} -o m.gda --json", env=os.environ | {"TERM": "xterm"}, **settings)
    os.write(theirs, b"\n")
    assert b"90 rows" in os.read(ours, 1 << 16)
    assert json.loads(done.stdout)["n_rows"] == 90
    os.close(ours)
    os.close(theirs)


@ON_POSIX
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupted_run_leaves_nothing(folder, name):
    write(sample(20_000), folder / "trees.csv")
    (folder / "out.csv").write_text("old")
    before, number = contents(folder), getattr(signal, name)
    line = ["predict", "model.gda", *["trees.csv"] * 5000, "-o", "out.csv"]
    # A test runner in the background passes on an ignored SIGINT.
    start = "import signal as s, gda.cli; s.signal(s.SIGINT, s.default_int_handler); gda.cli.main()"
    with subprocess.Popen([sys.executable, "-c", start, *line], stderr=subprocess.PIPE) as child:
        while child.poll() is None and not any(p.stat().st_size for p in folder.glob(".out*")):
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.01)
        child.send_signal(number)
        assert b"Traceback" not in child.communicate()[1]
    assert child.returncode == 128 + number
    assert contents(folder) == before


@ON_POSIX
@pytest.mark.parametrize("output", ["out.parquet", "out.csv.gz"])
def test_a_full_disk_leaves_nothing(folder, output):
    before = contents(folder)
    line = f"predict model.gda trees.csv --proba -o {output}"
    limited = ["sh", "-c", f'ulimit -f 1; exec "$0" -B -m gda {line}', sys.executable]
    done = subprocess.run(limited, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "too large" in done.stderr
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (
            "x,y\n1,a\nthe x option,b\n",
            "'the x option' is not a number; correct the cell, list it in --na-values",
        ),
        ('x,y\n1,a\nmissing="marginalize",b\n', """'missing="marginalize"' is not"""),
        ("x,y\n1,a\n,b\n", "set --missing marginalize"),
        ("1,2\n3,4\n", "with --header or --no-header"),
        (
            "x,y\n007,a\n8,a\n1,b\n2,b\n?,b\n",
            "('007'); choose the columns with --features or --exclude",
        ),
    ],
)
def test_options_become_flags_and_the_text_of_users_stays(command, folder, content, said):
    (folder / "odd.csv").write_text(content)
    label = "y" if "y" in content else "-1"
    assert said in command(f"fit odd.csv --label={label} -o m.gda", status=1).err


def test_fill_values(command):
    widths = np.where(np.arange(len(X)) % 9 == 0, -3.4e38, TABLE["width"])
    write(TABLE.drop_columns("width").append_column("width", [widths]), Path("filled.csv"))
    fit = "fit filled.csv --label species --exclude id -o filled.gda"
    assert "--nodata -3.4e+38" in command(fit, status=1).err
    command(f"{fit} --nodata -3.4e38 --missing marginalize")
    model = gda.load("filled.gda")
    assert model.moments.counts.sum() == len(X)
    assert np.abs(model.means).max() < np.abs(X).max()
    command("predict filled.gda filled.csv -o scored.csv")


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_wide_files_are_fitted_resumed_merged_and_scored(command, kind):
    wide, labels = factor_data(150, 60_000, 3)
    for name, rows in ("a", slice(100)), ("b", slice(100, None)):
        np.save(f"{name}.npy", np.c_[wide[rows], labels[rows]])
        command(f"fit {name}.npy --label=-1 --model {kind} --shrinkage auto -o {name}.gda")
    command("fit b.npy --label=-1 --resume a.gda -o resumed.gda")
    command("merge a.gda b.gda -o merged.gda")
    expected = (
        getattr(gda, kind.upper())(shrinkage="auto").fit(wide, labels).log_likelihood(wide[:3])
    )
    for name in "resumed.gda", "merged.gda":
        assert Path(name).stat().st_size < 1.1 * wide.nbytes
        np.testing.assert_allclose(gda.load(name).log_likelihood(wide[:3]), expected, rtol=1e-10)


def test_a_model_saved_without_moments_scores_but_does_not_resume(command):
    gda.load("model.gda").save("slim.gda", moments=False)
    command("predict slim.gda trees.csv -o out.csv")
    assert "holds no moments" in command(f"{FIT} --resume slim.gda -o x.gda", status=1).err
