"""Shares the tests among pytest-xdist's workers, a file at a time, unless `-n` says otherwise."""

import os

import pytest

from tests.fast import is_fast

# A test spends much of its time waiting for another process, so one worker leaves a core idle.
WORKERS_PER_CORE = 2
# Each worker starts gateways of its own, and with more the longest file sets the time anyway.
MOST_WORKERS = 8


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    option = config.option
    if config.pluginmanager.hasplugin("xdist") and not hasattr(config, "workerinput"):
        if option.numprocesses is None and not option.tx:
            option.numprocesses = count_workers(config)
        if option.numprocesses and option.dist == "no":
            option.dist = "loadfile"
            option.loadscopereorder = False
    return (yield)


def count_workers(config):
    """Give no more workers than files, and none to a run that picks tests or is watched."""
    option = config.option
    picks = option.keyword or config.getoption("lf", False) or config.getoption("stepwise", False)
    if picks or option.usepdb or option.trace or option.capture == "no":
        return 0
    files = set()
    for argument in config.args:
        path = config.invocation_params.dir / argument.partition("::")[0]
        files.update(path.rglob("test_*.py") if path.is_dir() else [path])
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(len(files), WORKERS_PER_CORE * (cores or 1), MOST_WORKERS)
    return workers if workers > 1 else 0


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Start the long files first, so that the workers end together. A file keeps its order."""
    if hasattr(config, "workerinput"):
        slow = {test.path for test in items if test.get_closest_marker("slow")}
        not_fast = {test.path for test in items if not is_fast(test)}
        items.sort(key=lambda test: (test.path not in slow, test.path not in not_fast))
