// Puts the bridge's source in bridge/ for `npm pack`, since no registry has it by name.

import { cpSync, rmSync } from "node:fs";

const SOURCE = [
  "pyproject.toml",
  "requirements.lock",
  "README.md",
  "LICENSE",
  "chips_hermes",
  "launchd",
  "systemd",
];
const here = (path) => new URL(path, import.meta.url);

rmSync(here("bridge"), { recursive: true, force: true });
if (!process.argv.includes("--clean")) {
  for (const name of SOURCE) {
    const filter = (path) => !path.endsWith("__pycache__");
    cpSync(here(`../${name}`), here(`bridge/${name}`), { recursive: true, filter });
  }
}
