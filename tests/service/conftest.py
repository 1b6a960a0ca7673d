import pytest

from tests.service.supervisors import Launchd, Systemd, make_supervisor

__all__ = ["make_supervisor"]


@pytest.fixture
def use(make_supervisor, home, monkeypatch):
    """`use(Systemd)` makes that stand-in this process's supervisor."""

    def use(kind):
        stand_in = make_supervisor(kind, home)
        monkeypatch.setenv("PATH", stand_in.path)
        return stand_in

    return use


@pytest.fixture(params=[Systemd, Launchd])
def supervisor(request, use):
    return use(request.param)
