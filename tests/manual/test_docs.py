"""Every snippet of the manual runs, and every example in a docstring prints what it says."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import gda

ROOT = Path(__file__).parents[2]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.filterwarnings("default::gda.SingularCovarianceWarning")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if SNIPPET.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_snippets(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for snippet in SNIPPET.finditer(text):
        lines_before = "\n" * text.count("\n", 0, snippet.start(1))
        exec(compile(lines_before + snippet[1], str(page), "exec"), namespace)


def test_docstring_examples():
    names = [found.name for found in pkgutil.walk_packages(gda.__path__, "gda.")]
    modules = [importlib.import_module(name) for name in names if name != "gda.__main__"]
    finder, runner, names = doctest.DocTestFinder(), doctest.DocTestRunner(), vars(gda).copy()
    names |= {"gda": gda} | {name: getattr(gda, name) for name in gda.__all__}
    tests = [test for module in modules for test in finder.find(module, extraglobs=names)]
    # A public class gives `gda` as its module, and its methods their own.
    public = [each for each in names.values() if isinstance(each, type)]
    tests += [test for each in public for test in finder.find(each, module=False, globs=names)]
    results = [runner.run(test) for test in tests]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0
