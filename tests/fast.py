"""Adds `--fast`, which leaves out e2e/, tests that use the real Hermes, and those marked slow."""


def pytest_addoption(parser):
    parser.addoption(
        "--fast",
        action="store_true",
        help="leave out e2e/, tests that use the real Hermes, and tests marked slow",
    )


def pytest_ignore_collect(collection_path, config):
    """Save the time that importing e2e/ takes. None leaves the choice to pytest."""
    return (config.getoption("fast") and collection_path == config.rootpath / "e2e") or None


def pytest_collection_modifyitems(config, items):
    if config.getoption("fast"):
        config.hook.pytest_deselected(items=[test for test in items if not is_fast(test)])
        items[:] = filter(is_fast, items)


def is_fast(test):
    parameters = test.callspec.params if hasattr(test, "callspec") else {}
    return not (
        test.path.is_relative_to(test.config.rootpath / "e2e")
        or "hermes_bin" in test.fixturenames
        or parameters.get("any_hermes") == "real"
        or test.get_closest_marker("slow")
    )
