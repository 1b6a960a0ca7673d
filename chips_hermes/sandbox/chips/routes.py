"""The HTTP routes that a harness uses."""

from __future__ import annotations

import secrets
import time
from typing import TYPE_CHECKING, Literal

from aiohttp import web
from aiohttp.typedefs import Handler

from . import briefing, copies, joining, modes, people, project_door, registry, search
from .hearing import Hearing
from .participants import Agent
from .room import Room
from .session import FRAME_BYTES, Session
from .shapes import ABSENT, Count, Shape, check, load
from .wire import HTTP_STATUS, Json, Refused, timestamp, units

if TYPE_CHECKING:
    from .participants import Harness
    from .trouble import Trouble
    from .workspace import Workspace


class _Slot(Shape):
    filename: str
    byte_size: Count = ABSENT
    keep_metadata: bool = ABSENT


class _Status(Shape):
    state: Literal["ok", "trouble"]
    reason: str = ABSENT


class Routes:
    def __init__(self, workspace: Workspace, joins: joining.Joining, trouble: Trouble) -> None:
        self._workspace, self._joins, self._trouble = workspace, joins, trouble
        self.requests: list[tuple[str, int]] = []
        self.app = web.Application(middlewares=[self._answering], client_max_size=FRAME_BYTES)
        self.app.add_routes(
            [
                web.post("/v1/join", self._ask_to_join),
                web.post("/v1/join/redeem", self._redeem),
                web.post("/v1/join/{id}/redeem", self._poll),
                web.get("/v1/ws", self._socket),
                web.get("/v1/limits", self._limits),
                web.get("/v1/events", self._log),
                web.get("/v1/participants", self._participants),
                web.post("/v1/uploads", self._open_slot),
                web.get("/v1/uploads/{id}", self._progress),
                web.put("/v1/uploads/{id}", self._upload),
                web.get("/v1/attachments/{id}", self._download),
                web.get("/v1/harnesses/{harness}/agents", self._agents),
                web.post("/v1/harnesses/{harness}/agents", self._register),
                web.get("/v1/harnesses/{harness}/spaces", self._rooms),
                web.post("/v1/harnesses/{harness}/spaces", self._open_room),
                web.put("/v1/harnesses/{harness}/status", self._status),
                web.put("/v1/harnesses/{harness}/own-rules", self._own_rules),
                web.get("/v1/search", self._search),
                web.route("*", "/v1/spaces/{id}/project.git/{rest:.*}", self._project),
                web.post("/v1/agents/{id}/attach", self._attach),
                web.get("/v1/spaces/{id}/context", self._context),
                web.get("/v1/spaces/{id}/files", self._room_files),
                web.put("/v1/agents/{id}/{setting}", self._copy),
                web.put("/v1/harnesses/{harness}/{setting}", self._copy),
                web.post("/v1/harnesses/{harness}/jobs/runs", self._job_runs),
            ]
        )

    @web.middleware
    async def _answering(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        route = f"{request.method} {request.path}"
        if failure := self._trouble.failure_of(route):
            response: web.StreamResponse = _error(failure)
        else:
            response = await self._answer(route, request, handler)
        if self._trouble.loses_answer_to(route) and request.transport:
            request.transport.abort()
        self.requests.append((route, response.status))
        self._workspace.watched.changed()
        return response

    async def _answer(
        self, route: str, request: web.Request, handler: Handler
    ) -> web.StreamResponse:
        try:
            return await handler(request)
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
            self._workspace.fault(f"{route} is no route that the stand-in knows.")
            return _error(Refused("not_found", "No such route."))
        except web.HTTPRequestEntityTooLarge:
            return _error(Refused("payload_too_large", "That body is too large."))
        except ConnectionError:
            return web.Response(status=499)  # The sender went away, so nobody reads this.
        except Refused as refusal:
            # An upload may be too large or too late through no fault of the harness.
            if refusal.code == "invalid_event" and "/uploads" not in route:
                self._workspace.fault(f"Chips refused {route}: {refusal.message}")
            return _error(refusal)

    def caller(self, request: web.Request) -> Harness:
        bearer = request.headers.get("Authorization")
        for harness in self._workspace.harnesses:
            if bearer == f"Bearer {harness.token}" and not harness.revoked:
                if request.match_info.get("harness", harness.id) != harness.id:
                    raise Refused("forbidden", "A harness speaks only for itself.")
                return harness
        raise Refused("unauthorized", "That credential is not good here.")

    async def body(self, request: web.Request, shape: type[Shape]) -> Json:
        try:
            raw = load(await request.read() or b"{}")
        except ValueError:
            raise Refused("invalid_event", "The body is not a JSON object.") from None
        body, dropped = check(shape, raw, "The body")
        self._workspace.undeclared(f"{request.method} {request.path}", dropped)
        return body

    async def _ask_to_join(self, request: web.Request) -> web.Response:
        asked = self._joins.ask(await self.body(request, joining.Asking))
        return web.json_response(asked, status=201)

    async def _redeem(self, request: web.Request) -> web.Response:
        return web.json_response(self._joins.redeem(await self.body(request, joining.Redeeming)))

    async def _poll(self, request: web.Request) -> web.Response:
        body = await self.body(request, joining.Polling)
        answer = self._joins.poll(request.match_info["id"], body["secret"])
        return web.json_response(answer, status=200 if "token" in answer else 202)

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        return await Session(self._workspace, self._trouble, self.caller(request), request).serve()

    async def _limits(self, request: web.Request) -> web.Response:
        self.caller(request)
        most = self._workspace.limits.attachment_bytes
        return web.json_response({"max_attachment_bytes": most, "max_message_bytes": FRAME_BYTES})

    async def _log(self, request: web.Request) -> web.Response:
        harness, workspace = self.caller(request), self._workspace
        since, limit = request.query.get("since", "0"), request.query.get("limit", "")
        if not since.isdecimal():
            raise Refused("invalid_frame", "`since` is a sequence number.")
        size = min(max(int(limit), 1), 1000) if limit.isdecimal() else workspace.limits.log_page
        room = workspace.rooms.get(request.query.get("space_id", ""))
        if "space_id" in request.query and not (room and room.holds(harness)):
            return web.json_response({"events": [], "next_cursor": None})
        return web.json_response(Hearing(workspace, harness, {}).page(int(since), size, room))

    async def _participants(self, request: web.Request) -> web.Response:
        harness = self.caller(request)
        listed = {"participants": people.known_to(self._workspace, harness)}
        return web.json_response(Hearing(self._workspace, harness, {}).shown(listed))

    async def _open_slot(self, request: web.Request) -> web.Response:
        harness, body = self.caller(request), await self.body(request, _Slot)
        slot = self._workspace.files.open_slot(harness, body["filename"], body.get("byte_size"))
        answer = {
            "attachment_id": slot.id,
            "upload_url": f"/v1/uploads/{slot.id}",
            "method": "PUT",
            "expires_at": timestamp(slot.expires_at - time.time()),
            "pieces": True,
        }
        return web.json_response(answer, status=201)

    async def _progress(self, request: web.Request) -> web.Response:
        slot = self._workspace.files.slot(self.caller(request), request.match_info["id"])
        answer = {
            "attachment_id": slot.id,
            "received_bytes": slot.byte_size,
            "byte_size": slot.declared_size,
            "expires_at": timestamp(slot.expires_at - time.time()),
        }
        return web.json_response(answer | ({"attachment": slot.wire()} if slot.sha256 else {}))

    async def _upload(self, request: web.Request) -> web.Response:
        files = self._workspace.files
        slot = files.slot(self.caller(request), request.match_info["id"])
        offset = request.query.get("offset")
        if offset is not None and not offset.isdecimal():
            raise Refused("invalid_event", "`offset` is the byte that this piece starts at.")
        if not slot.sha256:
            await files.receive(slot, int(offset) if offset else None, request.content.iter_any())
        if slot.sha256:
            return web.json_response({"attachment": slot.wire()}, status=201)
        return web.json_response({"attachment_id": slot.id, "received_bytes": slot.byte_size})

    async def _download(self, request: web.Request) -> web.StreamResponse:
        harness = self.caller(request)
        file = self._workspace.files.readable(harness, request.match_info["id"], request.query)
        self._workspace.append(
            "attachment.fetched",
            actor=harness,
            room=file.rooms[0] if file.rooms else None,
            attachment_id=file.id,
            filename=file.filename,
            by=harness.id,
        )
        return web.FileResponse(file.path, headers={"Content-Type": file.wire()["mime_type"]})

    async def _agents(self, request: web.Request) -> web.Response:
        agents = self.caller(request).agents.values()
        return web.json_response({"agents": [agent.view() for agent in agents]})

    async def _register(self, request: web.Request) -> web.Response:
        harness, body = self.caller(request), await self.body(request, registry.Registration)
        answer = registry.register(self._workspace, harness, body)
        return web.json_response(answer, status=201 if answer["created"] else 200)

    async def _rooms(self, request: web.Request) -> web.Response:
        return web.json_response(registry.rooms_of(self.caller(request)))

    async def _open_room(self, request: web.Request) -> web.Response:
        harness, body = self.caller(request), await self.body(request, registry.Opening)
        answer = registry.open_or_claim(self._workspace, harness, body)
        return web.json_response(answer, status=201 if answer["created"] else 200)

    async def _attach(self, request: web.Request) -> web.Response:
        harness, body = self.caller(request), await self.body(request, registry.Attaching)
        agent_id = request.match_info["id"]
        return web.json_response(registry.attach(self._workspace, harness, agent_id, body))

    def _callers_room(self, request: web.Request) -> Room:
        room = self._workspace.rooms.get(request.match_info["id"])
        if room is None or not room.holds(self.caller(request)):
            raise Refused("not_found", "This harness is in no such space.")
        return room

    async def _room_files(self, request: web.Request) -> web.Response:
        harness, room = self.caller(request), self._callers_room(request)
        name = request.query.get("name")
        named = [each for each in room.files.versions if each.file.filename == name]
        listed = [
            briefing.room_file(room, harness, v) for v in (named if name else room.files.newest)
        ]
        return web.json_response({"files": listed})

    async def _context(self, request: web.Request) -> web.Response:
        harness, workspace = self.caller(request), self._workspace
        room = self._callers_room(request)
        before = _positive(request, "before", len(workspace.log) + 1)
        budget = (min(_positive(request, "limit", 40), 200), 32_000)
        page = briefing.context(room, harness, budget, (0, before), room.files.newest)
        return web.json_response(Hearing(workspace, harness, {}).shown(page))

    async def _copy(self, request: web.Request) -> web.Response:
        owner: Agent | Harness = self.caller(request)
        if "id" in request.match_info:
            agent = self._workspace.members.get(request.match_info["id"])
            if not isinstance(agent, Agent) or agent.deleted_at:
                raise Refused("not_found", "There is no such agent.")
            if agent.harness is not owner:
                raise Refused("forbidden", "That agent is another harness's.")
            owner = agent
        setting = owner.settings.get(request.match_info["setting"])
        if setting is None:
            raise web.HTTPNotFound
        setting.take(await self.body(request, setting.shape))
        return web.json_response({"read_at": timestamp()})

    async def _job_runs(self, request: web.Request) -> web.Response:
        harness, body = self.caller(request), await self.body(request, copies.JobRuns)
        harness.jobs.take_runs(body["runs"])
        return web.json_response({"kept": len(body["runs"])})

    async def _own_rules(self, request: web.Request) -> web.Response:
        harness = self.caller(request)
        if "own_rules" not in self._workspace.takes:
            raise Refused("not_found", "No such route.")
        harness.own_rules.append(await self.body(request, modes.OwnRules))
        return web.json_response({"heard_at": timestamp()})

    async def _search(self, request: web.Request) -> web.Response:
        harness, query = self.caller(request), request.query
        limit = query.get("limit", "25")
        if "q" not in query or not limit.isdecimal() or int(limit) < 1:
            raise Refused("invalid_event", "Send the words as `q`, and a `limit` from 1 to 100.")
        rooms = [
            room
            for room in self._workspace.rooms.values()
            if room.holds(harness) and query.get("space_id", room.id) == room.id
        ]
        page = search.search(rooms, query["q"], min(int(limit), 100), query.get("cursor"))
        return web.json_response(page)

    async def _project(self, request: web.Request) -> web.Response:
        return await project_door.answer(self._workspace, request)

    async def _status(self, request: web.Request) -> web.Response:
        harness, status = self.caller(request), await self.body(request, _Status)
        state: Json = {"connected": harness.connected, "since": timestamp()}
        if status["state"] == "trouble":
            status["reason"] = " ".join(status.get("reason", "").split())
            if not 0 < units(status["reason"]) <= 200:
                raise Refused("invalid_event", "`reason` is one line of up to 200 characters.")
            state["trouble"] = {"reason": status["reason"], "since": timestamp()}
        harness.status = status
        harness.statuses.append(status)
        return web.json_response({"state": state})


def _positive(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name, str(default))
    if not text.isdecimal() or int(text) < 1:
        raise Refused("invalid_frame", f"`{name}` must be a positive integer.")
    return int(text)


def _error(refusal: Refused) -> web.Response:
    error = {"code": refusal.code, "message": refusal.message, "request_id": secrets.token_hex(8)}
    wait = refusal.details.get("retry_after_seconds")
    return web.json_response(
        {"error": error | refusal.details},
        status=HTTP_STATUS[refusal.code],
        headers={"Retry-After": str(wait)} if wait else None,
    )
