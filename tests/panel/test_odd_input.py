"""Every route, given odd input or an odd config, answers with no fault of its own.

The requests are made from the panel's own description. No job is begun, and no Hermes is asked.
"""

import json
from urllib.parse import quote, urlencode

import pytest

from chips_hermes.base.paths import write_private
from chips_hermes.config import MOST_AGENTS
from chips_hermes.errors import HermesError
from chips_hermes.hermes.dashboard import Dashboard
from chips_hermes.panel.jobs import Jobs
from chips_hermes.panel.machine import gateways
from chips_hermes.startup import agents
from tests.workflows.designs import agent, document

TEXTS = ["", "a\x00\n\ud83d", "~nobody-at-all/..", "x" * 300]
CONFIGS = {
    "no object": [],
    "agents of the wrong kind": {"agents": [None, 3, {"name": 7}]},
    "too many agents": {"agents": [{"name": f"A{n}"} for n in range(MOST_AGENTS + 1)]},
    "paths that are no text": {"hermesHome": "\x00", "hermesBin": "\ud800", "folder": ""},
    "a home that cannot be opened": {"hermesHome": "/" + "x" * 300},
}


@pytest.fixture(autouse=True)
def nothing_real(tmp_path, monkeypatch):
    def refuse(*_):
        raise HermesError("Not in this test.")

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HERMES_BIN", str(tmp_path / "hermes"))
    monkeypatch.setattr(Jobs, "start", refuse)
    monkeypatch.setattr(Jobs, "read", refuse)
    monkeypatch.setattr(Dashboard, "start", refuse)
    monkeypatch.setattr(agents, "health", refuse)
    monkeypatch.setattr(gateways, "settle", refuse)


class Requests:
    """Makes requests for each route: a plain one, and one for each odd value of each field."""

    def __init__(self, described, revision, texts):
        self._described, self._revision, self._texts = described, revision, texts

    def __iter__(self):
        for route, methods in self._described["paths"].items():
            for method, operation in methods.items():
                fields = {it["name"]: it["schema"] for it in operation.get("parameters", [])}
                if "requestBody" in operation:
                    content = operation["requestBody"]["content"]
                    fields["body"] = content["application/json"]["schema"]
                for case in self._objects(fields):
                    body = json.dumps(case.pop("body")) if "body" in case else None
                    yield method, address(route, case), body

    def _objects(self, fields):
        values = {name: self._values(name, schema) for name, schema in fields.items()}
        plain = {name: values[name][0] for name in values}
        return [plain, *(plain | {name: odd} for name in values for odd in values[name][1:])]

    def _values(self, name, schema):
        match schema:
            case {"$ref": reference}:
                named = self._described["components"]["schemas"]
                return self._values(name, named[reference.rpartition("/")[2]])
            case {"anyOf": choices}:
                return [value for choice in choices for value in self._values(name, choice)]
            case {"enum": [value, *_]} | {"const": value}:
                return [value]
            case {"type": "string"}:
                return [self._revision if name == "revision" else "a", *self._texts]
            case {"type": "integer" | "number"}:
                return [1, -1, 10**30]
            case {"type": "array", "items": items}:
                return [[item, item] for item in self._values(name, items)]
            case {"properties": fields}:
                return self._objects(fields)
            case {"type": "object"}:
                return [{"name": "C"}, *({"folder": text} for text in self._texts)]
        return [False if schema.get("type") == "boolean" else None]


def address(route, values):
    escaped = {name: quote(str(values[name]), "", errors="surrogatepass") for name in values}
    query = {name: value for name, value in values.items() if value is not None}
    return f"{route.format_map(escaped)}?{urlencode(query, True, errors='surrogatepass')}"


async def faults(panel, paths, config, texts):
    write_private(paths.config, json.dumps(config))
    revision = (await panel.get("/api/settings")).json()["revision"]
    found = []
    for method, path, body in Requests(panel.app.openapi(), revision, texts):
        headers = {"Content-Type": "application/json"}
        reply = await panel.request(method, path, content=body, headers=headers)
        if reply.status_code == 500:
            found.append((method, path, body))
        if method != "get" and reply.status_code == 200:  # It may have saved something.
            write_private(paths.config, json.dumps(config))
    return found


@pytest.mark.slow
async def test_no_route_has_a_fault_for_an_odd_field(panel, paths):
    assert await faults(panel, paths, {"agents": [{"name": "A"}, {"name": "B"}]}, TEXTS) == []


@pytest.mark.slow
@pytest.mark.parametrize("config", CONFIGS)
async def test_no_route_has_a_fault_for_an_odd_config(panel, paths, config):
    assert await faults(panel, paths, CONFIGS[config], []) == []


async def test_a_route_knows_a_key_that_came_since_the_last_request(panel, home):
    key = "came-just-now-0123456789"
    design = {"text": json.dumps(document(agent("a", prompt=f"Use {key}."))), "version": ""}
    await panel.put("/api/workflows/designs/test", json=design)
    write_private(home / ".hermes" / ".env", f"OPENAI_API_KEY={key}\n")
    found = (await panel.get("/api/workflows/designs/test")).json()
    assert "Use [key]." in found["document"]
    assert found["holds_key"]  # Or the page would save the design without it, and not say so.
