"""Installing Hermes, with a script in place of uv."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from chips_hermes.errors import HermesError
from chips_hermes.sandbox import install as installing
from chips_hermes.sandbox.install import hermes_executable

UV = """#!/bin/sh
if [ "$1" = python ]; then echo "$UV_KNOWS"; exit; fi
if [ "$1" = venv ]; then
    echo "$5" > "$TALLY.python"
    for folder; do :; done
    /bin/mkdir -p "$folder/bin" && : > "$folder/bin/python"
    exit
fi
echo install >> "$TALLY"
: > "${4%/python}/hermes"
if [ -n "$OFFLINE" ]; then echo "error: no route to the index"; exit 2; fi
echo "Resolved 77 packages"
"""


def put_python(path, version):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\necho {version}\n" if version else "#!/bin/sh\nexit 127\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setattr(installing, "USUAL_FOLDERS", (str(tmp_path / "brew"),))
    put_python(tmp_path / "python3.11", "3.11")  # For tests that run on a newer one.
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


@pytest.fixture
def on_a_newer_python(install, tmp_path, monkeypatch):
    monkeypatch.setattr(installing, "sys", SimpleNamespace(version_info=(3, 14, 0)))
    put_python(tmp_path / "python3", "3.14")
    put_python(tmp_path / "python3.11", None)  # As a shim of pyenv's.


@pytest.mark.usefixtures("on_a_newer_python")
@pytest.mark.parametrize("place", ["python3.12", "python3", "brew/python3.12", "uv's/python"])
def test_on_a_newer_python_an_older_one_is_found(install, tmp_path, place):
    older = put_python(tmp_path / place, "3.12")
    install(UV_KNOWS=str(tmp_path / "uv's/python"))
    assert (tmp_path / "tally.python").read_text() == f"{older}\n"


@pytest.mark.usefixtures("on_a_newer_python")
def test_with_no_older_python_it_says_who_needs_one(install):
    with pytest.raises(HermesError, match=r"`try` and the tests .*3\.13.*bridge itself does not"):
        install()


def test_the_uv_that_run_fetched_is_used_where_none_is_on_path(install, tmp_path, monkeypatch):
    (tmp_path / "venv").mkdir()
    (tmp_path / "uv").rename(tmp_path / "venv" / "uv")
    monkeypatch.setattr(installing, "_OWN_PROGRAMS", str(tmp_path / "venv"))
    install()
    assert install.count() == 1
