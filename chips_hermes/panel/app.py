"""Puts the guard, the routes and the built pages together."""

import json
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.exceptions import HTTPException as AnyHTTPException

from chips_hermes import __version__
from chips_hermes.base.paths import Paths
from chips_hermes.errors import BridgeError
from chips_hermes.panel import routes
from chips_hermes.panel.context import Panel
from chips_hermes.panel.errors import Problem, reply_to
from chips_hermes.panel.guard import SESSION_ROUTE, Guard, Session
from chips_hermes.panel.keys import Keys

STATIC = Path(__file__).with_name("static")


class Code(BaseModel):
    code: str


class Token(BaseModel):
    token: str


def create_app(panel: Panel, session: Session) -> FastAPI:
    app = FastAPI(
        title="The chips-hermes panel",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": Problem}},
    )
    app.state.panel = panel
    app.middleware("http")(Guard(session, Keys(panel).learn))
    for kind in (BridgeError, RequestValidationError, AnyHTTPException):
        app.add_exception_handler(kind, _on_error)

    @app.post(SESSION_ROUTE)
    async def open_session(given: Code) -> Token:
        """Trade the address's code, once, for the token that every other route needs."""
        return Token(token=session.trade(given.code))

    for router in routes.routers():
        app.include_router(router, prefix="/api")
    app.mount("/assets", StaticFiles(directory=STATIC / "assets", check_dir=False))

    @app.get("/{page:path}", include_in_schema=False)
    async def index(page: str) -> FileResponse:
        if page.startswith("api/"):
            raise HTTPException(404)
        return FileResponse(STATIC / "index.html")

    return app


async def _on_error(_: Request, error: Exception) -> Response:
    return reply_to(error)


if __name__ == "__main__":  # web/ makes its types from this.
    print(json.dumps(create_app(Panel(Paths.of()), Session(0)).openapi()))
