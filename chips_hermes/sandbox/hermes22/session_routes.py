"""The routes under /api/sessions."""

import uuid

from aiohttp import web

from chips_hermes.sandbox.hermes22.replies import Json, Refusal, body_of, profile_of
from chips_hermes.sandbox.hermes22.session import Session
from chips_hermes.sandbox.hermes22.state import State

_PAGE = 500
_FLAGS = ("pinned", "archived", "hidden")


class SessionRoutes:
    def __init__(self, state: State) -> None:
        self._state = state

    def table(self, prefix: str) -> list[web.RouteDef]:
        one = prefix + "/api/sessions/{session}"
        return [
            web.get(f"{prefix}/api/sessions", self._list),
            web.post(f"{prefix}/api/sessions", self._create),
            web.get(one, self._get),
            web.patch(one, self._change),
            web.delete(one, self._delete),
            web.get(f"{one}/messages", self._messages),
            web.post(f"{one}/fork", self._fork),
        ]

    def _find(self, request: web.Request) -> Session:
        name = request.match_info["session"]
        if session := self._state.sessions.get((profile_of(request), name)):
            return session
        raise Refusal(404, f"Session not found: {name}", "session_not_found")

    def _all(self, request: web.Request) -> list[Session]:
        profile = profile_of(request)
        return [each for key, each in self._state.sessions.items() if key[0] == profile]

    async def _make(self, request: web.Request, parent: Session | None = None) -> Session:
        body = await body_of(request)
        name = str(body.get("id") or body.get("session_id") or f"api_{uuid.uuid4().hex[:8]}")
        if (profile_of(request), name) in self._state.sessions:
            raise Refusal(409, f"Session already exists: {name}", "session_exists")
        model = parent.fields["model"] if parent else body.get("model")
        session = Session(name, model, parent.id if parent else None)
        self._retitle(request, session, body.get("title"))
        self._state.sessions[profile_of(request), name] = session
        return session

    def _retitle(self, request: web.Request, session: Session, title: object) -> None:
        for other in self._all(request) if title else ():
            if other is not session and other.fields["title"] == title:
                message = f"Title '{title}' is already in use by session {other.id}"
                raise Refusal(400, message, "invalid_title")
        session.fields["title"] = title or None

    async def _list(self, request: web.Request) -> web.Response:
        limit, offset = min(_number(request, "limit", 50), 200), _number(request, "offset", 0)
        shown = [
            each
            for each in sorted(self._all(request), key=lambda each: -each.last_active)
            if request.query.get("source") in (None, each.fields["source"])
            and not (each.fields["archived"] or each.fields["hidden"])
        ][offset : offset + limit]
        data = [each.fields | {"last_active": each.last_active} for each in shown]
        page = {"limit": limit, "offset": offset, "has_more": len(data) >= limit}
        return web.json_response({"object": "list", "data": data} | page)

    async def _create(self, request: web.Request) -> web.Response:
        return _shown(await self._make(request), 201)

    async def _get(self, request: web.Request) -> web.Response:
        return _shown(self._find(request))

    async def _change(self, request: web.Request) -> web.Response:
        session, body = self._find(request), await body_of(request)
        if unknown := sorted(body.keys() - {"title", "end_reason", "unread", *_FLAGS}):
            message = f"Unsupported session fields: {', '.join(unknown)}"
            raise Refusal(400, message, "unsupported_session_field")
        flags = {name: body[name] for name in _FLAGS if name in body}
        for name, value in flags.items():
            if not isinstance(value, bool):
                raise Refusal(400, f"'{name}' must be a boolean", "invalid_session_field")
        if "title" in body:
            self._retitle(request, session, body["title"])
        session.fields.update(flags)
        if body.get("end_reason"):
            session.close(body["end_reason"])
        return _shown(session)

    async def _delete(self, request: web.Request) -> web.Response:
        key = (profile_of(request), self._find(request).id)
        if any((run.profile, run.session_id) == key for run in self._state.live):
            raise Refusal(409, f"Session has an active turn: {key[1]}", "session_active_turn")
        del self._state.sessions[key]
        return web.json_response(
            {"object": "hermes.session.deleted", "id": key[1], "deleted": True}
        )

    async def _messages(self, request: web.Request) -> web.Response:
        session = self._find(request)
        limit, offset = min(_number(request, "limit", _PAGE), _PAGE), _number(request, "offset", 0)
        # Naming a limit turns the order around.
        order = request.query.get("order", "oldest" if "limit" in request.query else "latest")
        if order not in ("oldest", "latest"):
            raise Refusal(400, "order must be one of: oldest, latest", "invalid_pagination")
        if self._state.settings.needs_history:
            data = session.messages
        elif order == "oldest":
            data = session.messages[offset : offset + limit]
        else:
            end = max(0, len(session.messages) - offset)
            data = session.messages[max(0, end - limit) : end]
        page: Json = {"limit": limit, "offset": offset, "order": order, "returned": len(data)}
        listing = {"object": "list", "session_id": session.id, "data": data, "pagination": page}
        return web.json_response(listing)

    async def _fork(self, request: web.Request) -> web.Response:
        original = self._find(request)
        fork = await self._make(request, original)
        for message in original.messages:
            fork.add(message)
        original.close("branched")
        return _shown(fork, 201)


def _shown(session: Session, status: int = 200) -> web.Response:
    return web.json_response({"object": "hermes.session", "session": session.fields}, status=status)


def _number(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name, str(default))
    if not text.isdecimal():
        raise Refusal(400, "limit and offset must be non-negative integers", "invalid_pagination")
    return int(text)
