"""A small data set, and ways to put it in files, for the tests of `gda.io` and the command."""

import gzip

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

FEATURES = ["length", "width", "count"]
SUFFIXES = [".parquet", ".csv", ".csv.gz", ".tsv", ".arrow", ".arrows"]


def sample(n=90, seed=0, classes=("ash", "elm", "oak")):
    """A table with an id, three features and a label."""
    rng = np.random.default_rng(seed)
    codes = np.arange(n) % len(classes)
    return pa.table(
        {
            "id": [f"{row:03}" for row in range(n)],
            "length": (rng.normal(size=n) + codes).round(4),
            "width": (rng.normal(size=n) * (1 + codes)).round(2),
            "count": rng.poisson(5 + 2 * codes),
            "species": np.array(classes)[codes],
        }
    )


def arrays(table):
    X = np.column_stack([table[name].to_numpy() for name in FEATURES])
    return X, np.array(table["species"].to_pylist())


def write(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=40)
    elif path.suffix in (".arrow", ".arrows"):
        new = pa.ipc.new_file if path.suffix == ".arrow" else pa.ipc.new_stream
        with new(str(path), table.schema) as writer:
            writer.write_table(table, max_chunksize=40)
    else:
        options = pyarrow.csv.WriteOptions(delimiter="\t" if path.suffix == ".tsv" else ",")
        with (gzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
            pyarrow.csv.write_csv(table, file, options)
    return path


def read(path):
    if path.suffix == ".parquet":
        return pq.read_table(path)
    if path.suffix in (".arrow", ".arrows"):
        opened = pa.ipc.open_file if path.suffix == ".arrow" else pa.ipc.open_stream
        return opened(path.read_bytes()).read_all()
    return pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(delimiter="\t" if path.suffix == ".tsv" else ","),
        convert_options=pyarrow.csv.ConvertOptions(column_types={"id": pa.string()}),
    )


def cells(table):
    """The header and the rows, as lists of text."""
    return [table.column_names] + [[str(v) for v in row.values()] for row in table.to_pylist()]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def assert_same_moments(actual, expected):
    assert actual.classes.tolist() == expected.classes.tolist()
    np.testing.assert_allclose(actual.counts, expected.counts, rtol=1e-12)
    np.testing.assert_allclose(actual.means, expected.means, rtol=1e-11, atol=1e-12)
    np.testing.assert_allclose(actual.scatter, expected.scatter, rtol=1e-10, atol=1e-10)
