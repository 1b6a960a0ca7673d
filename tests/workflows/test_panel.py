"""The routes of the panel's page Workflows."""

import asyncio
import base64
import json
from typing import get_args

import pytest

from chips_hermes.base.paths import Paths
from chips_hermes.features.workflows import prompts
from chips_hermes.features.workflows.library import Library
from chips_hermes.panel.routes.workflows.runs import FailureKind
from tests.panel.client import panel_client
from tests.workflows.designs import EXAMPLE_NAMES, agent, document, example, gate, output

API = "/api/workflows"
DESIGN = document(agent("a", mine={"chat": 1234567890123456789}), title="Café", owner="me")
TEXT = json.dumps(DESIGN, ensure_ascii=False, indent=1)


@pytest.fixture
async def panel(home):
    async with panel_client(Paths.of()) as client:
        yield client


@pytest.fixture
def file(home):
    path = Library(Paths.of()).path("test")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


async def get(panel, path, **query):
    reply = await panel.get(API + path, params=query)
    assert reply.status_code == 200, reply.text
    return reply.json()


def put(panel, design, version=""):
    return panel.put(f"{API}/designs/test", json={"text": json.dumps(design), "version": version})


def upload(panel, content, filename="Mine.designer.json"):
    given = {"filename": filename, "content": base64.b64encode(content).decode()}
    return panel.post(f"{API}/read", json=given)


async def start(panel, *steps, to="runs", words="", **fields):
    version = (await put(panel, document(*steps, **fields))).json()["version"]
    given = {"workflow": "test", "version": version, "input": words}
    return await panel.post(f"{API}/{to}", json=given)


async def test_a_design_is_saved_and_read_with_no_bridge_and_keeps_unknown_keys(panel, file):
    assert (await get(panel, "/designs/test"))["version"] == ""
    version = (await put(panel, DESIGN)).json()["version"]
    found = await get(panel, "/designs/test")
    assert found["version"] == version and json.loads(found["document"]) == DESIGN
    assert json.loads(file.read_text()) == DESIGN
    (listed,) = await get(panel, "/designs")
    assert (listed["title"], listed["steps"], listed["version"]) == ("Café", 1, version)
    assert (await panel.delete(f"{API}/designs/test")).json()["code"] == "no_bridge"


async def test_a_design_that_was_made_changed_or_deleted_elsewhere_is_not_overwritten(panel, file):
    version = (await put(panel, DESIGN)).json()["version"]
    file.write_text(theirs := f"// Mine.\n{TEXT}")
    for seen in ("", version):
        refused = await put(panel, DESIGN, seen)
        assert (refused.status_code, refused.json()["code"]) == (409, "changed")
    assert file.read_text() == theirs
    file.unlink()
    assert (await put(panel, DESIGN, version)).status_code == 409 and not file.exists()


async def test_of_many_saves_over_one_version_only_one_counts(panel, file):
    version = (await put(panel, DESIGN)).json()["version"]
    saves = [put(panel, DESIGN | {"title": str(number)}, version) for number in range(8)]
    codes = [reply.status_code for reply in await asyncio.gather(*saves)]
    assert sorted(codes) == [200, *[409] * 7]
    assert json.loads(file.read_text())["title"] == str(codes.index(200))


async def test_a_defect_names_its_node_and_field_and_is_not_saved(panel, file):
    wrong = document(agent("a", retries=9))
    checked = await panel.post(f"{API}/designs/test/check", json={"text": json.dumps(wrong)})
    assert [(it["node"], it["field"]) for it in checked.json()["defects"]] == [("a", "retries")]
    assert "from 0 to 3" in (await put(panel, wrong)).json()["cause"] and not file.exists()
    assert "not a workflow's name" in (await panel.get(f"{API}/designs/..json")).json()["cause"]


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        f"```json\n// Mine.\n{TEXT[:-2]},\n}}\n```".encode(),
    ],
    ids=["mark", "windows", "from a chat"],
)
async def test_a_file_as_people_save_it_is_imported(panel, content):
    assert json.loads((await upload(panel, content)).json()["document"]) == DESIGN


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
async def test_a_public_example_is_imported_unchanged(panel, name):
    content = example(name).read_bytes()
    read = (await upload(panel, content)).json()
    assert (read["name"], json.loads(read["document"])) == (name, json.loads(content))


async def test_an_import_may_have_defects_and_takes_its_files_name(panel):
    assert (await upload(panel, b'{"nodes": [{"id": "a"}]}')).json()["name"] == "mine"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"nodes": [', "line 1, column 12"),
        ("", "must be a list"),
        ('{"nodes": [{"id": "a"}, {"id": "a"}]}', "Two nodes have this id"),
        ('{"nodes": [{"id": []}, 2]}', "needs an id"),
        ('{"nodes": [{"id": "a", "type": "note", "x": NaN}]}', "NaN"),
        (json.dumps({"nodes": [{"id": str(n)} for n in range(501)]}), "The limit is 500"),
    ],
    ids=range(6),
)
async def test_what_cannot_be_drawn_is_refused_and_a_saved_one_given_as_text(
    panel, file, text, says
):
    assert says in (await upload(panel, text.encode())).json()["cause"]
    file.write_text(text)
    found = await get(panel, "/designs/test")
    assert (found["document"], found["text"]) == (None, text) and found["version"]
    assert [listed["valid"] for listed in await get(panel, "/designs")] == [False]


async def test_a_key_in_a_design_is_struck_and_the_page_is_told(flows, panel, bridge, hermes22):
    key = next(iter(hermes22.keys.values()))
    await get(panel, "/designs")
    await put(panel, document(agent("a", prompt=f"Use {key}.")))
    found = await get(panel, "/designs/test")
    assert found["holds_key"] and "Use [key]." in found["document"]


async def test_the_pickers_offer_profiles_rooms_channels_and_models(flows, panel, room, hermes22):
    platforms = {"slack": [{"id": "C1", "name": "news"}], "discord": [], "local": [{"id": 1}]}
    (hermes22.home / "channel_directory.json").write_text(json.dumps({"platforms": platforms}))
    choices = await get(panel, "/choices")
    assert choices["profiles"] == ["default"] and [it["id"] for it in choices["rooms"]] == [room.id]
    assert choices["targets"] == [{"id": "slack", "label": ""}, {"id": "slack:C1", "label": "news"}]
    assert await get(panel, "/models")
    unknown = await panel.get(f"{API}/models", params={"profile": "nobody"})
    assert "Use one of: default" in unknown.json()["fix"]


async def test_a_run_is_followed_answered_retried_and_cancelled(flows, panel):
    draft = agent("a", prompt="[[say On {{ out.start }}.]]")
    steps = draft, gate("ok", "a", options=["post", "hold"]), output("out", "ok")
    run = (await start(panel, *steps, words="tea")).json()["run_id"]
    await flows.reaches(run, "awaiting_approval")
    seen = await get(panel, f"/runs/{run}")
    assert (seen["steps"][1]["excerpt"], seen["steps"][2]["status"]) == ("On tea.", "waiting")
    assert seen["steps"][1]["tokens"] > 0 and seen["pending"][0]["options"] == [
        "post",
        "hold",
        "no",
    ]
    await panel.post(f"{API}/runs/{run}/answer", json={"gate": "ok", "answer": "hold"})
    assert (await flows.reaches(run, "done"))["steps"]["ok"]["answered_by"] == "panel"
    assert (await get(panel, f"/runs/{run}/output", step="out"))["text"] == "On tea."
    await panel.post(f"{API}/runs/{run}/retry", json={"node": "a"})
    assert (await flows.reaches(run, "awaiting_approval"))["attempts"] == {"a": 2}
    await panel.post(f"{API}/runs/{run}/cancel")
    assert [it["status"] for it in await get(panel, "/runs", workflow="test")] == ["cancelled"]


@pytest.mark.parametrize("to", ["runs", "schedules"])
async def test_a_version_that_the_person_has_not_seen_is_not_run(flows, panel, to):
    version = (await put(panel, DESIGN)).json()["version"]
    await flows.save(agent("b"), trigger={"trigger_mode": "schedule", "schedule": "0 9 * * *"})
    refused = await panel.post(f"{API}/{to}", json={"workflow": "test", "version": version})
    assert "changed elsewhere" in refused.json()["cause"]
    assert await get(panel, "/runs") == [] and not (await get(panel, "/schedules"))[0]["on"]


async def test_a_schedule_is_turned_on_outdated_and_turned_off(flows, panel, room):
    trigger = {"trigger_mode": "schedule", "schedule": "0 9 * * *", "timezone": "Asia/Tokyo"}
    await start(panel, agent("a"), to="schedules", words="tea", trigger=trigger)
    (on,) = await get(panel, "/schedules")
    assert (on["on"], on["outdated"], on["input"], on["room"]) == (True, False, "tea", room.id)
    times = await get(panel, "/times", schedule="0 9 * * *", timezone="Asia/Tokyo")
    assert [time[10:] for time in times] == ["T09:00:00+09:00"] * 3
    await flows.save(output("out", "start", send_to="slack"), trigger=trigger)
    (old,) = await get(panel, "/schedules")
    assert (old["outdated"], old["targets"], old["saved_targets"]) == (True, [], ["slack"])
    await panel.delete(f"{API}/schedules/test")
    assert not (await get(panel, "/schedules"))[0]["on"]


async def test_switched_off_workflows_are_told_as_that(make_bridge, panel):
    await make_bridge({"disable": ["workflows"]}).start()
    assert (await panel.get(f"{API}/runs")).json()["code"] == "switched_off"


def test_the_page_knows_every_kind_of_failure():
    kinds = {kind for kind, *_ in prompts._KINDS} | {prompts.INVALID_OUTPUT, prompts.OVER_BUDGET}
    assert set(get_args(FailureKind)) == kinds
