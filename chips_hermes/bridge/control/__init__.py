"""The control socket, through which other processes ask the bridge, and how it says it is."""
