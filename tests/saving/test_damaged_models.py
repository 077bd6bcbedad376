"""A spoilt model file gives a ValueError that says how, or the right answer."""

import io
import json
import pickle
import random
import re
import warnings
import zipfile

import numpy as np
import pytest

import gda
from conftest import LONG
from memory import peak_bytes
from saved_files import behaviour, examples

EXAMPLES = examples()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gda"


def members_of(name, path):
    EXAMPLES[name].save(path)
    with zipfile.ZipFile(path) as file:
        return {member: file.read(member) for member in file.namelist()}


def repack(path, members, compression=zipfile.ZIP_STORED):
    """With checksums that hold."""
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, data in members.items():
            file.writestr(name, data)


def with_header(members, **changes):
    return members | {"header.json": json.dumps(json.loads(members["header.json"]) | changes)}


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def npy_header(shape, descr="<f8"):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue()


def assert_refused(path, reason):
    message = f"cannot load {re.escape(str(path))}: it .*{reason}"
    with peak_bytes(below=5e6), pytest.raises(ValueError, match=message):
        gda.load(path)


def places(size, count):
    """All in the long form."""
    return range(size) if LONG else random.Random(size).sample(range(size), count)


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_truncation_is_called_one(name, path):
    EXAMPLES[name].save(path)
    data = path.read_bytes()
    for size in (0, 1, len(data) - 1, *places(len(data), 40)):
        path.write_bytes(data[:size])
        with pytest.raises(ValueError, match="it is truncated"):
            gda.load(path)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_changed_byte_is_found_or_harmless(name, path):
    EXAMPLES[name].save(path)
    data, generator, n_refused = path.read_bytes(), random.Random(0), 0
    resaved = path.with_name("resaved.gda")
    for place in (chosen := places(len(data), 150)):
        spoilt = bytearray(data)
        spoilt[place] ^= generator.choice([1, 8, 128, 255, generator.randrange(1, 256)])
        path.write_bytes(spoilt)
        try:
            gda.load(path).save(resaved)
        except ValueError as error:
            reason, n_refused = str(error).partition(": ")[2], n_refused + 1
            assert "damaged" in reason, place
        else:
            assert resaved.read_bytes() == data, place
    assert n_refused > len(chosen) / 2


def test_damage_at_the_end_of_a_large_array(path):
    moments = gda.Moments("pooled").update(np.random.default_rng(0).random((400, 400)), [0] * 400)
    moments.save(path)
    data = bytearray(path.read_bytes())
    data[data.rindex(moments.scatter[-1, -1].tobytes())] ^= 1
    path.write_bytes(data)
    assert_refused(path, "damaged")


NONSENSE = [
    *(None, True, -1, 0, 1, 2.5, 10**12, 10**400, float("nan"), float("inf"), "", "abcd", "qda"),
    *([], [[]], [None] * 4, [[1, 2]], {}, {"format": "gda", "version": 1}),
    *({"$array": f"{i}.npy"} for i in (0, 1, 3, 99)),
    *({"$objects": items} for items in (3, [], [None, 1, "a"], [[], {}, 0], [1, 1, 1])),
    *({"$date": 1}, {"$decimal": "sNaN"}, {"$uuid": 0}, {"$timedelta": [1e99]}),
]
ARRAYS = [
    *(lambda a: a[:0], lambda a: a[1:], lambda a: a[None], lambda a: a.T, lambda a: a[::-1]),
    *(lambda a: a.astype(a.dtype.newbyteorder()), lambda a: a.astype(str), np.zeros_like),
    *(lambda a, value=value: np.full(a.shape, value) for value in (np.nan, -1.0, 1e308, 99, 1j)),
]


def slots(node):
    for key, value in node.items():
        yield node, key
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                yield from slots(each)


def mutate(members, generator):
    members, header = dict(members), json.loads(members["header.json"])
    array, choice = f"{generator.randrange(len(members) - 1)}.npy", generator.random()
    node, key = generator.choice(list(slots(header)))
    if choice < 0.5:
        node[key] = generator.choice(NONSENSE)
    elif choice < 0.6:
        del node[key]
    elif choice < 0.85:
        members[array] = npy(generator.choice(ARRAYS)(np.load(io.BytesIO(members[array]))))
    else:
        members[array] = bytearray(members[array])
        members[array][generator.randrange(80)] = generator.choice(b"(),'{}-09 OUV\0\xff")
    return members | {"header.json": json.dumps(header)}


@pytest.mark.parametrize("name", EXAMPLES)
def test_edits_behind_valid_checksums_give_an_error_or_an_object_that_works(name, path):
    members, generator, outcomes = members_of(name, path), random.Random(name), set()
    for _ in range(3000 if LONG else 120):
        repack(path, mutate(members, generator))
        with warnings.catch_warnings(action="ignore"):
            try:
                behaviour(gda.load(path))
                outcomes.add("works")
            except ValueError:
                outcomes.add("refused")
    assert outcomes == {"works", "refused"}


@pytest.mark.parametrize(
    "data", [b"a,b\n1,2\n", pickle.dumps([1]), npy([1.0]), b"PK\x05\x06" + bytes(18)], ids=range(4)
)
def test_other_files_are_not_gda_files(data, path):
    path.write_bytes(data)
    assert_refused(path, "is not a gda file")


def test_a_newer_file_asks_for_an_upgrade_whatever_it_holds(path):
    members = with_header(members_of("lda", path), version=3, type="New", x={"$array": "none"})
    repack(path, members)
    assert_refused(path, "version 3, newer .* upgrade")


@pytest.mark.parametrize(
    "data",
    [npy_header((10**6, 10**6)), npy_header((10**12,), "<U0"), npy_header((1,), "<U500000000")],
    ids=["shape", "empty items", "item size"],
)
def test_an_array_that_claims_too_much_is_oversized(data, path):
    repack(path, members_of("lda", path) | {"0.npy": data})
    assert_refused(path, "oversized")


@pytest.mark.parametrize("member", ["header.json", "0.npy"])
def test_a_zip_bomb_is_oversized(member, path):
    repack(path, members_of("lda", path) | {member: bytes(20_000_000)}, zipfile.ZIP_DEFLATED)
    assert_refused(path, "oversized")


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_zip_bomb_that_understates_its_size_is_not_unpacked(compression, path):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr("header.json", bytes(20_000_000))
        file.getinfo("header.json").file_size = 10
    assert_refused(path, "damaged")


def test_one_array_named_many_times_is_read_once(path):
    members = members_of("lda", path) | {"big.npy": npy(np.zeros(100_000))}
    repack(path, with_header(members, extra=[{"$array": "big.npy"}] * 1000))
    with peak_bytes(below=5e6):
        assert behaviour(gda.load(path)) == behaviour(EXAMPLES["lda"])


def test_a_pickle_inside_is_never_run(path):
    class Marker:
        def __reduce__(self):
            return path.with_name("ran").touch, ()

    repack(path, members_of("lda", path) | {"0.npy": npy(np.array([Marker()]))})
    assert_refused(path, "pickled objects")
    assert not path.with_name("ran").exists()


@pytest.mark.parametrize(
    ("name", "field", "values"),
    [
        ("given", "means", np.eye(2, 4) * 1e200),
        ("given", "covariances", np.eye(4)[np.tri(4) > 0][None] * 1e-320),
    ],
    ids=["means", "covariances"],
)
def test_parameters_whose_scores_overflow_give_an_error(name, field, values, path):
    members = members_of(name, path)
    member = json.loads(members["header.json"])["gaussians"][field]["$array"]
    repack(path, members | {member: npy(values)})
    with np.errstate(all="ignore"), pytest.raises(ValueError, match="scores overflow"):
        behaviour(gda.load(path))


def test_a_header_nested_without_end_is_damaged(path):
    repack(path, {"header.json": "[" * 200_000})
    assert_refused(path, "damaged")


def test_a_missing_file_is_not_called_damaged(path):
    with pytest.raises(FileNotFoundError):
        gda.load(path)
