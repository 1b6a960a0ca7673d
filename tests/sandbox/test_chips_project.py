"""The stand-in Chips: a room's project, reached by real git."""

import asyncio
import os
import random
import shutil

import pytest

from chips_hermes.sandbox.chips import Refused
from chips_hermes.sandbox.chips.wire import new_id

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


class Clone:
    """An agent's copy of its room's project."""

    def __init__(self, agent, folder):
        self.agent, self.folder, self.url = agent, folder, agent.room.project.url
        folder.mkdir()

    async def git(self, *arguments):
        """All that git printed."""
        settings = {
            "user.name": self.agent.name,
            "user.email": f"{self.agent.id}@agents.chips.invalid",
            "http.extraHeader": f"Authorization: Bearer {self.agent.harness.token}",
        }
        options = [word for pair in settings.items() for word in ("-c", "=".join(pair))]
        process = await asyncio.create_subprocess_exec(
            *("git", *options, "-c", f"http.extraHeader=chips-actor: {self.agent.id}", *arguments),
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        return (await process.communicate())[0].decode()

    async def commit(self, path, content):
        (self.folder / path).parent.mkdir(exist_ok=True)
        (self.folder / path).write_bytes(content)
        await self.git("add", "--all")
        await self.git("commit", "-m", f"Write {path}")

    async def push(self, refspec="HEAD:refs/heads/main"):
        return await self.git("push", self.url, refspec)


@pytest.fixture
def clone(chips, bare, tmp_path):
    async def make(agent=None):
        made = Clone(agent or chips.main, tmp_path / new_id("clone"))
        await made.git("clone", made.url, ".")
        return made

    return make


async def advertise(chips, bare, room_id=None, rest="info/refs?service=git-upload-pack", **headers):
    headers = bare.headers | {"chips-actor": chips.main.id} | headers
    url = f"{chips.url}/v1/spaces/{room_id or chips.home.id}/project.git/{rest}"
    async with bare.http.get(url, headers={k: v for k, v in headers.items() if v}) as response:
        return response.status, await response.text()


@pytest.mark.parametrize("version", [0, 2])
async def test_an_empty_project_is_served_with_no_git(chips, bare, clone, monkeypatch, version):
    monkeypatch.setattr(chips.home.project, "_git", None)
    copy = await clone()
    assert await copy.git("branch", "--show-current") == "main\n"
    assert await copy.git("-c", f"protocol.version={version}", "ls-remote", copy.url) == ""
    assert (await chips.home.project.files(), chips.home.project.log) == ({}, [])
    assert {status for route, status in chips.requests if "project" in route} == {200}


async def test_a_person_and_an_agent_see_each_others_changes(chips, bare, clone):
    project = chips.home.project
    first = await project.commit({"docs/a b.md": "one\n", "old": "x"}, "Start", links={"l": "old"})
    started = await bare.hear("project.changed")
    assert (started["before"], started["by"], started["file_count"]) == (None, chips.owner.id, 3)
    assert "refs/heads/main" in (await advertise(chips, bare))[1]
    copy = await clone()
    assert (copy.folder / "l").is_symlink()
    await copy.commit("docs/a b.md", b"two\nthree\n")
    await copy.commit("picture", b"\0")
    await copy.push()
    pushed = await bare.hear("project.changed")
    assert (pushed["before"], pushed["after"], pushed["commits"]) == (first.id, project.head, 2)
    assert (pushed["actor"], pushed["message"]) == (chips.main.actor, "Write picture")
    assert pushed["files"] == [
        {"path": "docs/a b.md", "added": 2, "removed": 1},
        {"path": "picture", "added": None, "removed": None},
    ]
    await project.commit({"old": None, "l": None})
    assert await project.files() == {"docs/a b.md": b"two\nthree\n", "picture": b"\0"}
    assert [commit.author for commit in project.log] == ["You", "Hermes", "Hermes", "You"]


async def test_the_door_checks_the_token_the_agent_and_the_room(chips, bare):
    elsewhere, foreign = await bare.seat("elsewhere"), chips.other_agent("Foreign")
    deleted = await bare.seat("deleted")
    deleted.delete()
    for asked, status, words in [
        ({"rest": "HEAD"}, 404, "smart HTTP"),
        ({"Authorization": ""}, 401, "needs a token"),
        ({"Authorization": "Bearer wrong"}, 401, "not good"),
        ({"chips-actor": ""}, 403, "Name the agent"),
        ({"chips-actor": foreign.id}, 403, "its own agents"),
        ({"chips-actor": bare.id}, 403, "its own agents"),
        ({"chips-actor": deleted.id}, 403, "was deleted"),
        ({"chips-actor": elsewhere.id}, 404, "Elsewhere is in no space"),
        ({"room_id": new_id("spc")}, 404, "You are in no space"),
    ]:
        answer = await advertise(chips, bare, **asked)
        assert answer[0] == status and words in answer[1], asked


async def test_a_server_without_git_says_so_through_git(chips, clone):
    copy = await clone()
    chips.without_git()
    said = await copy.git("fetch", copy.url)
    assert "remote: Projects are off on this server" in said and "503" in said


async def test_a_push_is_refused_whole_for_each_file_in_any_of_its_commits(chips, clone):
    chips.limits.attachment_bytes = 2048
    files = {
        "app/.env.local": (b"A=1", "holds secrets, by its name"),
        "large": (b"x" * 4096, "is 4 KB, and files in a space's project are capped at 2 KB."),
        "token": (chips.harness.token.encode(), "holds what looks like a Chips token"),
        "a": (b"sk-ant-" + b"a" * 20, "holds what looks like an Anthropic key"),
        "b": (b"sk-proj-" + b"a" * 40, "holds what looks like an OpenAI key"),
        "c": (b"AKIA" + b"A" * 16, "holds what looks like an AWS access key"),
        "d": (b"ghp_" + b"a" * 36, "holds what looks like a GitHub token"),
        "e": (b"-----BEGIN RSA " + b"PRIVATE KEY-----", "holds what looks like a private key"),
    }
    copy = await clone()
    for path, (content, _) in files.items():
        await copy.commit(path, content)
    await copy.git("rm", *files)
    await copy.commit(".env.example", b"elon-musk-" + b"a" * 40)
    said = await copy.push()
    for path, (_, words) in files.items():
        assert f"remote: {path} {words}" in said
    assert "pre-receive hook declined" in said and ".env.example" not in said
    assert chips.home.project.changes == []
    with pytest.raises(Refused, match="holds secrets"):
        await chips.home.project.commit({".env": "A=1"})


async def test_main_only_moves_forward_and_is_the_only_branch(chips, clone):
    first = await chips.home.project.commit({"a": "1"})
    copy = await clone()
    await copy.git("commit", "--amend", "-m", "Rewritten")
    assert "refs/heads/side isn't main" in await copy.push("HEAD:refs/heads/side")
    assert "denying non-fast-forward" in await copy.push("+HEAD:refs/heads/main")
    assert "deletion prohibited" in await copy.push(":refs/heads/main")
    assert chips.home.project.log == [first]


@pytest.mark.parametrize(("cap", "lands"), [(10_000_000, True), (100_000, False)])
async def test_a_large_push_lands_only_under_the_projects_cap(chips, clone, cap, lands):
    chips.limits.project_bytes = cap
    copy = await clone()
    await copy.commit("noise", random.Random(1).randbytes(5_000_000))
    said = await copy.push()
    assert ("exceeds maximum allowed size" not in said, bool(chips.home.project.log)) == (
        lands,
    ) * 2


async def test_of_two_pushes_at_once_one_lands_and_the_other_can_follow(chips, bare, clone):
    room = (await bare.seat("one")).room
    await bare.seat("two", room)
    await room.project.commit({"a": "1"})
    copies = [await clone(agent) for agent in room.agents]
    for copy in copies:
        await copy.commit(copy.agent.key, b"mine")
    asked = len(chips.requests)
    async with room.project.pushing:
        pushes = asyncio.gather(*(copy.push() for copy in copies))
        await chips.until(lambda: len(chips.requests) == asked + 2)
    said = await pushes
    (loser,) = (copy for copy, words in zip(copies, said, strict=True) if "rejected" in words)
    await loser.git("pull", "--rebase", loser.url, "main")
    await loser.push()
    assert (await room.project.files()).keys() == {"a", "one", "two"}
    befores = [change["before"] for change in room.project.changes]
    assert befores[1:] == [change["after"] for change in room.project.changes[:-1]]


async def test_a_push_whose_answer_is_lost_has_landed(chips, clone):
    copy = await clone()
    await copy.commit("a", b"1")
    trap = chips.trouble.lose_answers("POST /v1/spaces")
    await copy.push()
    assert (len(trap.caught), len(chips.home.project.changes)) == (1, 1)


async def test_a_change_is_kept_only_if_it_is_the_agents_own_on_main(chips, bare, clone):
    theirs = await chips.home.project.commit({"a": "1"})
    copy = await clone()
    await copy.commit("a", b"2")
    mine = (await copy.git("rev-parse", "HEAD")).strip()

    async def post(change):
        return await bare.send("message.post", space_id=chips.home.id, text="Done", change=change)

    await post(theirs.id)
    await post(mine)
    await copy.push()
    await post(mine)
    assert ([reply.change for reply in chips.home.replies], chips.faults) == (
        [None, None, mine],
        [],
    )
    assert (await post(mine[:7]))["code"] == "invalid_event"
