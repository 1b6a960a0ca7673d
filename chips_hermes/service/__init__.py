"""The login service, for launchd and systemd."""
