"""The routes under /api/. Each module here has a `router`; all but `common` are one page's."""

import importlib
import pkgutil

from fastapi import APIRouter


def routers() -> list[APIRouter]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return [importlib.import_module(f"{__name__}.{name}").router for name in names]
