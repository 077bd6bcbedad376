"""A save that fails or is killed leaves the old file, and one that succeeds keeps its place."""

import errno
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import gda
from conftest import LONG

resource = pytest.importorskip("resource", reason="needs POSIX limits and signals")

OLD = gda.Model.from_parameters([[0.0], [1.0]], [[1.0]])
NEW = gda.Model.from_parameters(np.eye(2, 40), np.eye(40))


@pytest.fixture
def path(tmp_path):
    OLD.save(tmp_path / "model.gda")
    return tmp_path / "model.gda"


@pytest.fixture
def new_size(tmp_path_factory):
    NEW.save(file := tmp_path_factory.mktemp("new") / "model.gda")
    return file.stat().st_size


def assert_untouched(path):
    assert list(path.parent.iterdir()) == [path]
    assert gda.load(path).n_features == 1


def test_a_disk_that_fills_at_any_point(path, new_size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (*range(0, new_size, 7 if LONG else 997), new_size - 1):
        with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):  # noqa: PT012
            try:
                resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
                NEW.save(path)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert_untouched(path)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()], ids=repr)
def test_a_failure_that_shows_only_when_the_data_is_flushed(path, monkeypatch, error):
    def fail(descriptor):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        NEW.save(path)
    assert_untouched(path)


SAVE_FOR_EVER = """
import sys, numpy, gda
model = gda.Model.from_parameters(numpy.eye(2, 300), numpy.eye(300))
print(flush=True)
while True:
    model.save(sys.argv[1])
"""

DIE_HALF_WAY = """
import resource, signal, sys, numpy, gda
model = gda.Model.from_parameters(numpy.eye(2, 40), numpy.eye(40))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
model.save(sys.argv[1])
"""


def test_a_process_that_dies_in_the_middle_of_writing(path):
    ended = subprocess.run([sys.executable, "-B", "-c", DIE_HALF_WAY, path], check=False)
    assert ended.returncode == -signal.SIGXFSZ
    assert gda.load(path).n_features == 1
    (partial,) = path.parent.glob(".model.gda.*.tmp")
    assert partial.stat().st_size == 10_000
    NEW.save(path)
    assert gda.load(path).n_features == 40


@pytest.mark.parametrize("seed", range(60 if LONG else 3))
def test_readers_and_survivors_of_a_kill_see_a_whole_file(path, seed):
    command = [sys.executable, "-c", SAVE_FOR_EVER, path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as saver:
        try:
            assert saver.stdout.readline()
            end = time.monotonic() + np.random.default_rng(seed).uniform(0, 0.1)
            while time.monotonic() < end:
                assert gda.load(path).n_features in (1, 300)
        finally:
            saver.kill()
    assert saver.returncode == -signal.SIGKILL
    assert gda.load(path).n_features in (1, 300)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_permissions_and_links_are_kept(path, mode):
    path.chmod(mode)
    (link := path.with_name("latest.gda")).symlink_to(path)
    NEW.save(link)
    assert link.is_symlink()
    assert (gda.load(path).n_features, path.stat().st_mode & 0o777) == (40, mode)


def test_a_read_only_file_is_not_replaced(path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to anything
    with pytest.raises(PermissionError, match=r"model\.gda"):
        NEW.save(path)
    assert_untouched(path)


def test_the_longest_name(tmp_path):
    NEW.save(path := tmp_path / ("犬" * 83 + ".gda"))
    assert gda.load(path).n_features == 40


def test_places_that_cannot_take_a_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        NEW.save(tmp_path / "absent" / "model.gda")
    with pytest.raises(ValueError, match="not a regular file"):
        NEW.save(tmp_path)
