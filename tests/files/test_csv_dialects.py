"""A CSV file as people save it gives the clean file's result, or a message with the cause."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

import gda
import gda.io
from file_samples import FEATURES, arrays, assert_same_moments, cells, read, sample, text
from gda.io import CsvOptions
from gda.io.csv import blocks

TABLE = sample()
ROWS = cells(TABLE)
HEADER, *DATA = ROWS
CLEAN = text(ROWS)


def each_cell(change, rows=ROWS):
    return [[change(cell) for cell in row] for row in rows]


def with_cell(line, column, value, rows=ROWS):
    rows = [list(row) for row in rows]
    rows[line - 1][HEADER.index(column)] = value
    return rows


COMMAS = each_cell(lambda cell: cell.replace(".", ","))

SAME = {
    "clean": CLEAN,
    "semicolons": text(ROWS, ";"),
    "semicolons and decimal commas": text(COMMAS, ";"),
    "quoted decimal commas": text(each_cell('"{}"'.format, COMMAS)),
    "tabs": text(ROWS, "\t"),
    "tabs and decimal commas": text(COMMAS, "\t"),
    "bars": text(ROWS, "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": text(ROWS, end="\r\n"),
    "CR": text(ROWS, end="\r"),
    "mixed line ends": text(ROWS[:40], end="\r\n") + text(ROWS[40:]),
    "no final line end": CLEAN.rstrip(),
    "spaces around values": text(each_cell(" {} ".format)),
    "no-break spaces": text(each_cell("{}\xa0".format)),
    "spaces around quotes": text(each_cell(' "{}" '.format)),
    "trailing separator": text(ROWS, end=",\n"),
    "trailing separator below the header only": text([HEADER]) + text(DATA, end=",\n"),
    "trailing separator in the header only": text([HEADER], end=",\n") + text(DATA),
    "trailing separator on some rows": text(ROWS[:30])
    + text(ROWS[30:60], end=",\n")
    + text(ROWS[60:]),
    "empty lines": text(ROWS, end="\n\n"),
    "line of spaces": text(ROWS[:9]) + "   \n" + text(ROWS[9:]),
    "bare separators at the end": CLEAN + ",,,,\n" * 3,
    "title": "Trees, by species\n\n" + CLEAN,
    "padded title": "Survey,2024,,,\n,,,,\n" + CLEAN,
    "title that names the label": "Label,species\nExported,2024-01-02\n" + CLEAN,
    "group names above the header": "tree,size,,,class\n" + CLEAN,
    "title with a stray quote": 'Trees over 5" wide\n' + CLEAN,
    "sep line": "sep=;\n" + text(COMMAS, ";"),
    "header in capitals": text([[name.upper() for name in HEADER], *DATA]),
    "columns reversed": text([row[::-1] for row in ROWS]),
    "notes with quotes": text([[*HEADER, "note"]] + [[*row, '"a, ""b""\nc"'] for row in DATA]),
    "notes with stray quotes": text([[*HEADER, "note"]] + [[*row, '5" pot'] for row in DATA]),
    "notes with semicolons": text([[*HEADER, "note"]] + [[*row, "1;2;3;4;5;6"] for row in DATA]),
}


@pytest.fixture(params=[blocks.BLOCK_BYTES, 256], ids=["one block", "many blocks"])
def save(request, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", request.param)

    def save(content, encoding="utf-8"):
        path = tmp_path / "trees.csv"
        path.write_bytes(content.encode(encoding))
        return path

    return save


def moments(path, features=FEATURES, label="species", missing="error", **options):
    empty = gda.Moments(missing=missing)
    return gda.io.accumulate(empty, path, label, features, csv=CsvOptions(**options))


def assert_clean(actual):
    assert_same_moments(actual, gda.Moments().update(*arrays(TABLE)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SAME)
def test_same_result(save, form, tmp_path):
    path = save(SAME[form])
    assert_clean(moments(path))
    model = gda.LDA().fit(TABLE.select(FEATURES), TABLE["species"])
    gda.io.predict(model, path, tmp_path / "out.parquet", keep="id")
    ids, predictions = read(tmp_path / "out.parquet").columns
    assert ids.to_pylist() == TABLE["id"].to_pylist()
    assert predictions.to_pylist() == model.predict(TABLE.select(FEATURES)).tolist()


REFUSED = {
    "error value": (with_cell(70, "width", "#DIV/0!"), "line 70, column 'width': '#DIV/0!' is not"),
    "word": (with_cell(2, "length", "about 5"), "line 2, column 'length': 'about 5' is not"),
    "thousands": (with_cell(5, "count", '"1,234.5"'), "line 5, .*thousands separators"),
    "thousands or decimals": (with_cell(5, "count", '"1,234"'), "line 5, .*'1,234' may have"),
    "other decimal mark": (with_cell(80, "width", '"1,5"'), "line 80, .*decimal mark"),
    "brackets": (with_cell(5, "width", "(3.5)"), "line 5, .*not a plain number"),
    "underscore": (with_cell(5, "width", "1_000"), "line 5, .*not a plain number"),
    "hexadecimal": (with_cell(5, "count", "0x1F"), "line 5, column 'count': '0x1F' is not"),
    "NaN with a payload": (with_cell(5, "count", "nan(1)"), r"line 5, .*'nan\(1\)' is not"),
    "value after a trailing separator": (
        [[*row, "NA" if row is ROWS[69] else ""] for row in ROWS],
        "line 70 .* 5 columns but 6",
    ),
    "empty cell": (with_cell(61, "width", ""), "line 61, column 'width'.*missing"),
    "infinity": (with_cell(61, "count", "-inf"), "line 61, column 'count'.*inf"),
    "empty label": (with_cell(44, "species", ""), "line 44, column 'species'.*label is missing"),
    "NA label": (with_cell(44, "species", "NA"), "line 44, .*na_values"),
    "short row": ([*ROWS[:50], ["1", "2"], *ROWS[50:]], r"line 51 .* 5 columns but 2 \('1', '2'"),
    "long row": (with_cell(30, "species", "oak,7"), "line 30 .* 5 columns but 6"),
    "open quote": (with_cell(30, "species", '"oak'), "line 30: a quoted value is not closed"),
    "quote that swallows a row": (
        with_cell(31, "species", '"oak"', with_cell(30, "species", '"oak')),
        "line 30: a quoted value is not closed",
    ),
    "units": ([HEADER, ["", "cm", "cm", "n", ""], *DATA], "line 2, column 'length': 'cm'"),
    "header again": ([*ROWS, *ROWS], "line 92, column 'length': 'length'"),
    "totals": ([*ROWS, ["Total", "90", "4", "630", "oak"]], "line 92 is a row of totals"),
    "data above the header": ([DATA[0], *ROWS], "line 1 looks like data"),
    "no header": (DATA, "line 1 holds numbers"),
    "name twice": ([["width", *HEADER[1:]], *DATA], "columns 1 and 3 are both named 'width'"),
    "missing column": ([row[:-1] for row in ROWS], "has no column 'species'; its columns are 'id'"),
    "nothing": ([], "is empty"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_refusal_names_the_place(save, form):
    rows, message = REFUSED[form]
    with pytest.raises(ValueError, match=rf"trees\.csv.*{message}"):
        moments(save(text(rows)))


def test_a_first_cell_with_a_hash_is_no_comment(save):
    rows = [row[1:] for row in with_cell(7, "length", "#DIV/0!")]
    with pytest.raises(ValueError, match="line 7, column 'length'"):
        moments(save(text(rows)))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_count_titles_gaps_and_breaks_inside_cells(save, end):
    rows = with_cell(3, "id", f'"two{end}lines"', with_cell(80, "width", ""))
    with pytest.raises(ValueError, match="line 84, column 'width'"):
        moments(save(text([["Title"], [""], *rows[:20], [""], *rows[20:]], end=end)))


def assert_lacks_the_first_width(found):
    X, y = arrays(TABLE)
    X[0, FEATURES.index("width")] = np.nan
    expected = gda.QDA(missing="marginalize").fit(X, y).moments_
    np.testing.assert_allclose(found.scatter, expected.scatter, rtol=1e-9)


@pytest.mark.parametrize("spelling", ["", " ", "NA", "n/a", "NaN", "null", "None", "#N/A", "?"])
def test_missing_values(save, spelling):
    found = moments(save(text(with_cell(2, "width", spelling))), missing="marginalize")
    assert_lacks_the_first_width(found)


@pytest.mark.parametrize("cell", ["-999", " -999 ", '"-999"'])
def test_a_number_can_stand_for_missing(save, cell):
    path = save(text(with_cell(2, "width", cell)))
    assert moments(path, missing="marginalize").means.min() < -10
    assert_lacks_the_first_width(moments(path, missing="marginalize", na_values=["-999"]))


def test_an_ambiguous_mark_needs_the_option(save):
    path = save("x;y\n1.500;a\n2.250;a\n12;b\n")
    with pytest.raises(ValueError, match=r"line 2, column 'x': '1\.500' may have a decimal mark"):
        moments(path, None, "y")
    assert moments(path, None, "y", decimal=".").means.tolist() == [[1.875], [12]]


def test_a_decimal_mark_that_shows_late(save):
    path = save("x;y\n" + "1;a\n" * 500 + "2,5;b\n")
    assert moments(path, None, "y").means.tolist() == [[1], [2.5]]


def test_a_late_decimal_mark_holds_for_the_rest_of_the_file(save):
    whole = "1;a\n" * 500
    path = save(f"x;y\n{whole}2,5;b\n{whole}1,500;b\n")
    assert moments(path, None, "y").means.tolist() == [[1], [2]]
    with pytest.raises(ValueError, match=r"line 1003, column 'x': '1\.5' does not use"):
        moments(save(f"x;y\n{whole}2,5;b\n{whole}1.5;b\n"), None, "y")
    with pytest.raises(ValueError, match=r"line (502|1003), column 'x'"):
        moments(save(f"x;y\n{whole}1.500;b\n{whole}2,5;b\n".replace(";", "\t")), None, "y")


def test_true_and_false_are_numbers(save):
    path = save("x,y\nTRUE,a\nfalse,a\nTrue,b\n")
    assert moments(path, None, "y").means.tolist() == [[0.5], [1]]


def test_other_encodings_need_the_option(save):
    for encoding in ("cp1252", "utf-16"):
        path = save(CLEAN.replace("oak", "érable"), encoding)
        with pytest.raises(ValueError, match=r"not UTF-8.*encoding option"):
            moments(path)
        assert "érable" in moments(path, encoding=encoding).classes


def test_without_a_header_columns_go_by_position(save):
    found = moments(save(text(DATA)), [1, 2, 3], "-1", header=False)
    assert_clean(found)
    assert found.feature_names is None


@pytest.mark.parametrize("title", ["", "Trees, by species\n\n"])
@pytest.mark.parametrize("first", ["5.1,,,0.2", "5.1,,,", ",,,0.2", "NA,NA,NA,0.2", "NA,,,"])
def test_without_a_header_a_first_row_with_gaps_is_a_row(save, tmp_path, title, first):
    X, y = load_iris(return_X_y=True)
    model, out = gda.LDA(missing="marginalize").fit(X, y), tmp_path / "out.parquet"
    body = f"{first}\n6.4,3.2,4.5,1.5\n6.3,3.3,6.0,2.5\n4.9,3.0,1.4,0.2\n"
    gda.io.predict(model, save(title + body), out, csv=CsvOptions(header=False))
    rows = np.genfromtxt(body.splitlines(), delimiter=",")
    assert read(out)["prediction"].to_pylist() == model.predict(rows).tolist()


def test_without_a_header_a_short_first_row_is_no_title(save):
    with pytest.raises(ValueError, match="line 1 does not have the table's 5 columns"):
        moments(save(text([DATA[0][:2], *DATA])), [1, 2, 3], "-1", header=False)


@pytest.mark.parametrize("line", [2, 5, 80])
@pytest.mark.parametrize("words", ["lorem ipsum ", "lorem, ipsum, 1\n"])
def test_a_long_cell_may_stand_anywhere(save, tmp_path, line, words):
    cell = words * 20_000 + "end"
    path = save(text(with_cell(line, "id", f'"{cell}"' if "," in words else cell)))
    assert_clean(moments(path))
    model = gda.LDA().fit(TABLE.select(FEATURES), TABLE["species"])
    gda.io.predict(model, path, tmp_path / "out.parquet", keep="id")
    assert read(tmp_path / "out.parquet")["id"][line - 2].as_py() == cell


def test_a_kept_feature_stays_as_it_was_written(save, tmp_path):
    path, out = save("x,y\n1.50,a\n2e0,a\n7,b\n+8,b\n"), tmp_path / "out.parquet"
    gda.io.predict(gda.io.fit(gda.LDA(), path, "y"), path, out, keep="x")
    assert read(out).to_pydict() == {"x": ["1.50", "2e0", "7", "+8"], "prediction": list("aabb")}


def test_numbers_as_column_names(save):
    assert_clean(moments(save(text([["id", "400", "410", "420", "species"], *DATA])), [1, 2, 3]))


def test_a_first_row_of_numbers_is_never_taken_for_a_header(save, tmp_path):
    X, y = arrays(TABLE)
    model, out = gda.LDA().fit(X, y), tmp_path / "out.parquet"
    body = text(row[1:4] for row in DATA)
    with pytest.raises(ValueError, match="line 1 holds numbers"):
        gda.io.predict(model, save(body), out)
    assert gda.io.predict(model, save(body), out, csv=CsvOptions(header=False)) == len(X)
    assert gda.io.predict(model, save("0,1,2\n" + body), out) == len(X)
    np.testing.assert_array_equal(read(out)["prediction"], model.predict(X))


def test_what_is_left_out_or_doubtful_is_said(save):
    with pytest.warns(UserWarning, match="column 1 has no name and is left out"):
        assert_clean(moments(save(text([["", *HEADER[1:]], *DATA])), None))
    with pytest.warns(UserWarning, match="'id' is used as a feature"):
        assert moments(save(CLEAN), None).means.shape == (3, 4)
    with pytest.warns(UserWarning, match="rows with nothing in them, such as line 4"):
        assert_clean(moments(save(text([*ROWS[:3], [""] * 5, *ROWS[3:]]))))


def test_a_row_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(blocks, "LONGEST_ROW", 1 << 20)
    with pytest.raises(ValueError, match="line 92: the row is longer than 1 MB"):
        moments(save(CLEAN + "1" * (9 << 20)))
