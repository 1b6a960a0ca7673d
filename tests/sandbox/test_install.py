"""Installing Hermes, with a script in place of uv."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from chips_hermes.errors import HermesError
from chips_hermes.sandbox.install import hermes_executable

UV = """#!/bin/sh
if [ "$1" = venv ]; then
    for folder; do :; done
    /bin/mkdir -p "$folder/bin" && : > "$folder/bin/python"
    exit
fi
echo install >> "$TALLY"
: > "${4%/python}/hermes"
if [ -n "$OFFLINE" ]; then echo "error: no route to the index"; exit 2; fi
echo "Resolved 77 packages"
"""


@pytest.fixture
def install(tmp_path):
    (tmp_path / "uv").write_text(UV)
    (tmp_path / "uv").chmod(0o755)

    def install(cache="a cache", **more):
        environ = {"PATH": str(tmp_path), "TALLY": str(tmp_path / "tally"), **more}
        return hermes_executable(install.said.append, tmp_path / cache, environ)

    install.said = []
    install.count = lambda: len((tmp_path / "tally").read_text().split())
    return install


def test_four_callers_at_once_install_it_once_and_show_progress(install):
    with ThreadPoolExecutor(4) as pool:
        [path] = set(pool.map(lambda _: install(), range(4)))
    assert (path.exists(), install.count()) == (True, 1)
    assert "  Resolved 77 packages" in install.said


def test_a_half_finished_install_says_why_and_is_done_again(install):
    with pytest.raises(HermesError, match=r"no route to the index.*HERMES_BIN"):
        install(OFFLINE="yes")
    install()
    assert install.count() == 2


def test_a_cache_that_was_moved_is_installed_again(install, tmp_path):
    install()
    (tmp_path / "a cache").rename(tmp_path / "moved")
    install("moved")
    assert install.count() == 2


def test_hermes_bin_is_used_in_place_of_an_install(install, tmp_path):
    assert install(HERMES_BIN=str(tmp_path / "uv")) == tmp_path / "uv"
    with pytest.raises(HermesError, match="HERMES_BIN names /no/hermes"):
        install(HERMES_BIN="/no/hermes")
    assert not (tmp_path / "tally").exists()
