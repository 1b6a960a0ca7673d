"""The locks, against the bare `flock` that Hermes and the bridge's first release use."""

import fcntl
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from chips_hermes.base import lock
from chips_hermes.base.paths import Paths
from chips_hermes.errors import AlreadyRunning, HermesError, ServiceError
from chips_hermes.hermes import context
from chips_hermes.service import installed

AT_ONCE = fcntl.LOCK_EX | fcntl.LOCK_NB


@pytest.fixture
def paths():
    """A state that a killed bridge left."""
    paths = Paths.of()
    lock.make_state_folder(paths)
    paths.lock.touch()
    (paths.state / "bridge.pid").write_text("4242")
    return paths


def test_a_bridge_that_holds_a_bare_flock_is_seen_and_keeps_another_out(paths):
    with paths.lock.open() as theirs:
        fcntl.flock(theirs, AT_ONCE)
        assert lock.holder(paths) == 4242
        with pytest.raises(AlreadyRunning, match="process 4242"), lock.hold(paths):
            pass


def test_a_bridge_keeps_a_bare_flock_out_and_leaves_the_file_for_it(paths):
    with paths.lock.open() as theirs:
        with lock.hold(paths):
            assert lock.holder(paths) == os.getpid()
            with pytest.raises(BlockingIOError):
                fcntl.flock(theirs, AT_ONCE)
        fcntl.flock(theirs, AT_ONCE)
        assert os.path.samestat(os.fstat(theirs.fileno()), paths.lock.stat())


def test_many_who_ask_at_once_do_not_take_each_other_for_a_bridge(paths):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lock.holder, [paths] * 400)) == {None}


def test_asking_who_holds_a_state_makes_no_file(home):
    assert (lock.holder(Paths.of()), list(home.iterdir())) == (None, [])


def test_a_bare_flock_on_the_services_folder_keeps_a_second_keep_out():
    installed.folder().mkdir(parents=True)
    with lock.opened(installed.folder()) as theirs:
        fcntl.flock(theirs, AT_ONCE)
        with pytest.raises(ServiceError, match="Another keep"), installed.exclusively():
            pass


def test_a_memory_is_not_saved_while_hermes_locks_it_and_the_locks_file_stays(home, monkeypatch):
    monkeypatch.setattr(context, "_LOCK_WITHIN", 0)
    place, empty = context.Place("MEMORY.md", home / "MEMORY.md", 100, ""), context.Content().hash
    with (home / "MEMORY.md.lock").open("a") as theirs:
        fcntl.flock(theirs, AT_ONCE)
        with pytest.raises(HermesError, match="Hermes is writing"):
            context.save(place, "New.", empty)
        fcntl.flock(theirs, fcntl.LOCK_UN)
        assert context.save(place, "New.", empty)
        assert os.path.samestat(os.fstat(theirs.fileno()), (home / "MEMORY.md.lock").stat())
