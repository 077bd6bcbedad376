"""Damaged or odd files give a ValueError or the right answer. GDA_LONG_TESTS=1 tries many more."""

import csv
import io
import random
import re
from decimal import Decimal

import numpy as np
import pyarrow.parquet as pq
import pytest

import gda
import gda.io
from conftest import LONG
from file_samples import FEATURES, SUFFIXES, arrays, assert_same_moments, sample, write
from gda.inputs import Schema
from gda.io import CsvOptions
from gda.io.columns import Columns
from gda.io.csv import CsvTable, blocks

EFFORT = 100 if LONG else 1
TABLE = sample(60)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def damage(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data) + 1)
        patch = rng.choice([rng.randbytes(1), rng.randbytes(4), b"\xff\xff\xff\x7f", b"\0" * 8])
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + rng.randrange(1, 40)]
            case 2:
                data[at:at] = rng.choice([b'"', b",", b"\n", b"\r", b";", b"\t", patch])
            case _:
                data[at : at + len(patch)] = patch
    return bytes(data)


def damaged_copies(path, count):
    rng, original = random.Random(path.name), path.read_bytes()
    for _ in range(count * EFFORT):
        path.write_bytes(damage(original, rng))
        yield path


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".npy"])
def test_damage_is_an_error_that_names_the_file(tmp_path, suffix):
    path, out = tmp_path / f"damaged{suffix}", tmp_path / "out.csv"
    if suffix == ".npy":
        np.save(path, TABLE.to_pandas().to_records(False, {"id": "U3", "species": "U3"}))
    else:
        write(TABLE, path)
    model = gda.LDA().fit(TABLE.select(FEATURES), TABLE["species"])
    jobs = [
        lambda: gda.io.accumulate(gda.Moments(), path, "species", FEATURES),
        lambda: gda.io.predict(model, path, out, keep="id"),
    ]
    messages = []
    for _ in damaged_copies(path, 60):
        for job in jobs:
            try:
                job()
            except ValueError as error:
                messages.append(str(error))
    assert messages
    assert [message for message in messages if path.name not in message] == []
    assert {file.name for file in tmp_path.iterdir()} <= {path.name, out.name}


@pytest.mark.parametrize("suffix", [".csv.gz", ".parquet"])
def test_checksums_are_checked(tmp_path, suffix):
    path = write(TABLE, tmp_path / f"summed{suffix}")
    original = bytearray(path.read_bytes())
    value_at = len(original) // 2
    if suffix == ".parquet":
        pq.write_table(TABLE, path, write_page_checksum=True, compression="none")
        original = bytearray(path.read_bytes())
        value_at = original.index(TABLE["length"].to_numpy()[5:7].tobytes())
    original[value_at] ^= 1
    path.write_bytes(original)
    with pytest.raises(ValueError, match="is damaged"):
        gda.io.accumulate(gda.Moments(), path, "species", FEATURES)


@pytest.mark.parametrize("suffix", [".csv.gz", ".parquet", ".arrow"])
def test_a_file_cut_short_never_gives_fewer_rows(tmp_path, suffix):
    path = write(TABLE, tmp_path / f"cut{suffix}")
    whole = path.read_bytes()
    for size in range(0, len(whole), 1 if EFFORT > 1 else len(whole) // 20):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=path.name):
            gda.io.accumulate(gda.Moments(), path, "species", FEATURES)


def read_back(path, **options):
    """The first column as numbers and the others as text: a model would round them."""
    table = CsvTable(path, None, ["x"], CsvOptions(**options))
    selection = Columns(Schema(0, None), 0, None, keep=range(1, len(table.columns))).select(table)
    return [
        [x, *texts]
        for stretch in table.read(selection)
        for batch in stretch
        for x, *texts in zip(
            batch.X.read(0, len(batch))[:, 0],
            *(column.to_pylist() for column in batch.others),
            strict=True,
        )
    ]


@pytest.mark.parametrize("padding", ["", "\xa0"], ids=["regular", "irregular"])
def test_every_number_is_read_as_python_reads_it(tmp_path, padding):
    rng = np.random.default_rng(0)
    n = 4000 * EFFORT
    anywhere = rng.integers(0, 0x7FF0 << 48, n).view(np.float64)
    everyday = rng.normal(size=n) * 10.0 ** rng.integers(-110, 110, n)
    texts = ["0", "-0", "+.5", "5.", "1e400", "1e-400", "4.9e-324", "0e9999", "0" * 30 + "1"]
    texts += [str(2**bits + step) for bits in (53, 54, 63, 64) for step in range(-3, 4)]
    for value in [*anywhere.tolist(), *everyday.tolist()]:
        # Half way between two doubles, rounding is hardest.
        middle = (Decimal(value) + Decimal(float(np.nextafter(value, 0)))) / 2
        texts += [repr(value), f"{value:.18e}", f"{middle:.18e}", f"{middle:.25E}"]
    texts += [f"{value:.{i % 23}f}" for i, value in enumerate(rng.normal(size=n) * 1000)]
    path = tmp_path / "numbers.csv"
    path.write_bytes(f"{padding}\n".join(["x", *texts]).encode())
    numbers = np.ravel(read_back(path))
    expected = np.array([float(text) for text in texts])
    np.testing.assert_array_equal(numbers.view(np.int64), expected.view(np.int64))


PIECES = ["1", "25", "-", "+", ".", ",", ";", "\t", " ", '"', '""', "e", "NA", "true", "é", "\xa0"]
PIECES += ["\n", "\r", "\r\n", "\0", "123456789", "x", "inf", "/", ":", "nan(1)", "0x", "_", "\x7f"]


def by_the_csv_module(body, delimiter, mark):
    """What `read_back` should give, or a ValueError."""
    words = {"": np.nan, "NA": np.nan, ".": np.nan, "true": 1.0}
    rows = []
    for row in csv.reader(
        io.StringIO(body, newline=""), delimiter=delimiter, skipinitialspace=True
    ):
        cells = [cell.strip(" \t\0\xa0") for cell in row]
        if not any(cells):
            continue
        x = cells[0]
        is_odd = x not in words and not re.fullmatch(f"[-+0-9einf{mark}]+", x)
        if len(cells) < 3 or any(cells[3:]) or is_odd:
            raise ValueError(row)
        rows.append([words[x] if x in words else float(x.replace(",", ".")), *cells[1:3]])
    return rows


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (",", ","), (";", ","), ("\t", ".")])
def test_odd_rows_are_read_as_by_the_csv_module_or_refused(tmp_path, delimiter, mark):
    rng, path, n_accepted = random.Random(delimiter + mark), tmp_path / "odd.csv", 0
    start = "".join(delimiter.join(row) + "\n" for row in ["xab", *["1ab"] * 12])

    def cell(usual):
        odd = "".join(rng.choices(PIECES, k=rng.randrange(4)))
        return rng.choice([usual, usual, usual + odd, odd, f'"{usual}"', f' "{odd}" '])

    for _ in range(1000 * EFFORT):
        rows = (delimiter.join(map(cell, [f"1{mark}5", "a", "b"])) + "\n" for _ in range(2))
        content = start + "".join(rows)
        path.write_bytes(content.encode())
        try:
            expected = by_the_csv_module(content.partition("\n")[2], delimiter, mark)
        except ValueError:
            expected = None
        try:
            found = read_back(path, delimiter=delimiter, decimal=mark)
        except ValueError as error:
            found = str(error)
        if isinstance(found, str):
            assert re.search(r"odd\.csv, line \d", found)
            # The csv module lets text follow a closing quote, and a quote stay open.
            assert expected is None or "a quoted value is not closed" in found, content
        else:
            np.testing.assert_equal(found, expected, err_msg=repr(content))
            n_accepted += 1
    assert n_accepted > 100


def test_any_file_that_the_csv_module_writes_is_read_back(tmp_path, monkeypatch):
    rng, path = random.Random(0), tmp_path / "odd.csv"
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    X, y = arrays(TABLE)
    model = gda.LDA().fit(TABLE.select(FEATURES), y)
    for _ in range(15 * EFFORT):
        notes = ["(" + "".join(rng.choices(PIECES, k=rng.randrange(9))) + ")" for _ in y]
        content = io.StringIO()
        writer = csv.writer(
            content,
            delimiter=rng.choice(",;\t|"),
            quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        )
        writer.writerow(["note", *FEATURES, "species"])
        writer.writerows([note, *x, k] for note, x, k in zip(notes, X.tolist(), y, strict=True))
        path.write_bytes(content.getvalue().encode())
        found = gda.io.accumulate(gda.Moments(), path, "species", FEATURES)
        assert_same_moments(found, gda.Moments().update(X, y))
        gda.io.predict(model, path, tmp_path / "out.parquet", keep="note")
        assert pq.read_table(tmp_path / "out.parquet")["note"].to_pylist() == notes


def test_a_shape_that_the_file_cannot_hold_allocates_nothing(tmp_path):
    path = tmp_path / "huge.npy"
    for shape in [(10**12, 4), (0, 10**12), (2**62, 2**62)]:
        with path.open("wb") as file:
            layout = {"descr": "<f8", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, layout)
        with pytest.raises(ValueError, match=r"huge\.npy"):
            gda.io.accumulate(gda.Moments(), path, -1)
