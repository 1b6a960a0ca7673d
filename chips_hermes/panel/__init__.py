"""The panel's web server: a process of its own, which asks the bridge on its control socket.

`guard` stands before everything. `routes/` has a module for each page, and `static/` is the build
of `web/`.
"""
