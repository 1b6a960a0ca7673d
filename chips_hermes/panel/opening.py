"""Opens the panel in a browser, without showing its code in the list of processes."""

import html
import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SIGNS_OF_A_BROWSER = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")


@contextmanager
def browser_at(address: str) -> Iterator[None]:
    """Open a private file that leads on to the address. The file lasts as long as the block."""
    if sys.platform != "darwin" and not any(map(os.environ.get, _SIGNS_OF_A_BROWSER)):
        yield  # A text browser would take over the terminal.
        return
    with tempfile.TemporaryDirectory(prefix="chips-panel-") as folder:
        page = Path(folder, "open.html")
        page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(address)}">')
        threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
        yield
