"""Which tests `--fast` runs, and which runs get workers, on a small suite of its own."""

import re
import subprocess
import sys

import pytest

from e2e.checkout import CHECKOUT

TESTS = """
import pytest

@pytest.fixture
def hermes_bin(): pass

@pytest.fixture
def hermes(hermes_bin): pass

def test_plain(): pass

def test_on_the_real_one(hermes): pass

@pytest.mark.parametrize("any_hermes", ["real", "stand-in"])
def test_on_either(any_hermes): pass

@pytest.mark.slow
def test_long(): pass
"""


@pytest.fixture
def run_suite(tmp_path):
    for folder, text in (("parts", TESTS), ("e2e", "def test_whole(): pass")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"test_{folder}.py").write_text(text)
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = slow\n")
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["tests.fast", "tests.workers"]')
    env = {"PYTHONPATH": str(CHECKOUT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def run(*words):
        command = [sys.executable, "-m", "pytest", "-v", *words]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("paths", [[], ["parts", "e2e/test_e2e.py"]])
def test_fast_leaves_out_e2e_the_real_hermes_and_slow_tests(run_suite, paths):
    passed = re.findall(r"::(\S+) PASSED", run_suite("--fast", *paths))
    assert passed == ["test_plain", "test_on_either[stand-in]"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "workers", "passed"),
    [([], 2, 6), (["-n0"], 0, 6), (["parts/test_parts.py"], 0, 5), (["-k", "plain"], 0, 1)],
)
def test_only_a_run_of_several_whole_files_gets_workers(run_suite, words, workers, passed):
    output = run_suite("-p", "xdist", *words)
    assert len(set(re.findall(r"\[gw\d+]", output))) == workers
    assert f" {passed} passed" in output
