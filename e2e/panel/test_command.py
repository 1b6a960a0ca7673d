"""`chips-hermes panel`, as a process."""

import re
import signal
import socket
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from chips_hermes.sandbox.waiting import until


@pytest.fixture
def bridge(hermes22, make_bridge):
    return make_bridge(hermes22)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
async def test_it_listens_on_loopback_alone_and_ends_quietly_even_with_a_broken_config(
    bridge, ending
):
    bridge.paths.config.write_text("{")
    panel = bridge.spawn("panel", "--port", "0", "--no-open")
    await until(lambda: "Ctrl-C" in panel.output, "the address")
    port, code = re.match(r"http://127\.0\.0\.1:(\d+)/#code=([\w-]{32,})\n", panel.output).groups()

    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=60) as http:
        token = (await http.post("/api/session", json={"code": code})).json()["token"]
        status = await http.get("/api/status", headers={"Authorization": f"Bearer {token}"})
    assert status.json()["running"] is False
    sockets = psutil.Process(panel.pid).net_connections()
    assert [one.laddr for one in sockets if one.status == "LISTEN"] == [("127.0.0.1", int(port))]

    panel.send(ending)
    assert await panel.wait() == 0
    assert len(panel.output.splitlines()) == 2


async def test_the_browser_is_given_a_private_file_and_never_the_code(bridge, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\nprintf "%s\\n" "$*" > {tmp_path}/given\n')
    browser.chmod(0o755)
    given = tmp_path / "given"
    panel = bridge.spawn("panel", "--port", "0", env={"BROWSER": str(browser)})
    await until(lambda: given.exists() and given.read_text().endswith("\n"), "the browser")

    page = tmp_path / urlsplit(given.read_text().strip()).path
    assert "code" not in given.read_text()
    assert panel.output.splitlines()[0] in page.read_text()
    assert page.parent.stat().st_mode & 0o077 == 0

    panel.send(signal.SIGTERM)
    await panel.wait()
    assert not page.parent.exists()


async def test_a_port_that_is_taken_or_no_port_is_refused_with_the_fix(bridge):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = await bridge.run("panel", "--no-open", "--port", str(taken.getsockname()[1]))
    assert (done.code, "another program has it. Name another" in done.output) == (1, True)
    done = await bridge.run("panel", "--port", "70000")
    assert (done.code, "from 0 to 65535" in done.output) == (2, True)
