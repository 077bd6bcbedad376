"""Damaged or odd files give a ValueError or the right answer. GDA_LONG_TESTS=1 tries many more."""

import csv
import io
import random
from decimal import Decimal

import numpy as np
import pyarrow.parquet as pq
import pytest

import gda
import gda.io
from conftest import LONG
from file_samples import FEATURES, SUFFIXES, arrays, assert_same_moments, sample, write
from gda import _core
from gda.io import CsvOptions
from gda.io.csv import blocks
from gda.io.csv.layout import Layout
from gda.io.csv.parser import BlockParser
from gda.io.tables import Selection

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


def parser(names, delimiter=",", mark="."):
    selection = Selection([0], None, list(range(1, len(names))))
    return BlockParser("t", Layout(delimiter, names, 0, []), selection, CsvOptions(decimal=mark))


def block_of(data):
    return blocks.Block(np.frombuffer(data, np.uint8), 1, len(data.splitlines()), False)


def test_the_core_reads_every_number_as_python_does():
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
    numbers, _ = parser(["x"]).parse_quickly(block_of("\n".join([*texts, ""]).encode()))
    expected = np.array([float(text) for text in texts])
    np.testing.assert_array_equal(numbers[0].view(np.int64), expected.view(np.int64))


PIECES = ["1", "25", "-", "+", ".", ",", ";", "\t", " ", '"', '""', "e", "NA", "true", "é", "\xa0"]
PIECES += ["\n", "\r", "\r\n", "\0", "123456789", "x", "inf", "/", ":"]


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (",", ","), (";", ","), ("\t", ".")])
def test_the_core_agrees_with_the_careful_reader(delimiter, mark):
    rng = random.Random(delimiter + mark)
    reader, n_accepted = parser(["x", "a", "b"], delimiter, mark), 0

    def cell(usual):
        odd = "".join(rng.choices(PIECES, k=rng.randrange(4)))
        return rng.choice([usual, usual, usual + odd, odd, f'"{usual}"', f' "{odd}" '])

    for _ in range(3000 * EFFORT):
        rows = (delimiter.join(map(cell, [f"1{mark}5", "a", "b"])) + "\n" for _ in range(2))
        data = "".join(rows).encode()
        end, n_lines = _core.csv_whole_rows(data, ord(delimiter))
        assert n_lines == len(data[:end].splitlines())
        if end and (quick := reader.parse_quickly(block_of(data[:end]))):
            careful = reader.parse_carefully(block_of(data[:end]))
            np.testing.assert_array_equal(quick.numbers, careful.numbers)
            assert quick.texts == careful.texts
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
