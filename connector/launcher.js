#!/usr/bin/env node
// What `chips connect hermes` runs with --keep, and `chips disconnect hermes` with --stop.
// It installs the bridge that this package carries, and hands over to `chips-hermes keep`.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";

const { env } = process;
const mac = process.platform === "darwin";
const home = homedir();
const xdg = (name, usual) => (isAbsolute(env[name] ?? "") ? env[name] : join(home, usual));

const PACKAGE = dirname(fileURLToPath(import.meta.url));
const SOURCE = join(PACKAGE, "bridge");
const DATA = mac ? join(home, "Library/Application Support") : xdg("XDG_DATA_HOME", ".local/share");
const VENV = join(DATA, "chips-hermes/launcher");
const COMMAND = join(VENV, "bin/chips-hermes");
const STAMP = join(VENV, "installed");
const KEPT = join(DATA, "chips-hermes/service/chips-hermes"); // The service's own copy.
const LINK = join(home, ".local/bin/chips-hermes");
const SERVICE = mac
  ? join(home, "Library/LaunchAgents/chat.chips.hermes.plist")
  : join(xdg("XDG_CONFIG_HOME", ".config"), "systemd/user/chat.chips.hermes.service");

class Stop extends Error {
  constructor(detail, says, doing, copy) {
    super(says);
    this.words = { detail, says, doing, copy };
  }
}

function step(name, words) {
  if (env.CHIPS_STEPS === "json") {
    fs.writeSync(1, `chips-step ${JSON.stringify({ step: name, ...words })}\n`);
  } else if (name !== "failed") {
    fs.writeSync(1, `${words.detail}.\n`);
  }
}

// Only the bridge is given the link. An installer runs other people's build scripts.
function tool(program, ...words) {
  const plain = Object.entries(env).filter(([name]) => !name.startsWith("CHIPS_"));
  const options = { env: Object.fromEntries(plain), encoding: "utf8", timeout: 900_000 };
  const ran = spawnSync(program, words, { ...options, cwd: PACKAGE });
  const lines = `${ran.error?.message ?? ""}\n${ran.stderr ?? ""}`.split("\n");
  const said = lines.findLast((line) => line.trim() && !line.startsWith("[notice]")) ?? "";
  return { ok: ran.status === 0, said: said.trim().slice(0, 240) };
}

// Chips for Mac starts this with a bare PATH, so the usual places are tried too.
function* programs(...names) {
  const usual = mac ? ["/opt/homebrew/bin", "/usr/local/bin"] : [];
  const hermes = join(env.HERMES_HOME || join(home, ".hermes"), "hermes-agent/venv/bin");
  const folders = [...(env.PATH ?? "").split(delimiter), dirname(LINK), ...usual, hermes];
  for (const name of names) {
    for (const folder of new Set(folders.filter(isAbsolute))) {
      // Apple's python3 is too old, and running it may open an installer's dialog.
      const apples = mac && folder === "/usr/bin";
      if (!apples && fs.existsSync(join(folder, name))) yield join(folder, name);
    }
  }
}

/** Makes the environment, and returns the command that installs into it. */
function makeEnvironment() {
  const names = ["python3", "python3.13", "python3.12", "python3.11", "python3.14"];
  const [uv] = programs("uv");
  const python = join(VENV, "bin/python");
  let unfit;
  for (const each of programs(...names)) {
    if (!tool(each, "-c", "import sys; sys.exit(sys.version_info < (3, 11))").ok) continue;
    if (tool(each, "-m", "venv", "--clear", VENV).ok) return [python, "-m", "pip", "install"];
    unfit ??= each;
  }
  fs.rmSync(VENV, { recursive: true, force: true });
  if (uv && tool(uv, "venv", "--no-project", "--python", ">=3.11", VENV).ok) {
    return [uv, "pip", "install", "--python", python];
  }
  if (unfit) {
    throw new Stop(
      "Python cannot make an environment",
      `${unfit} could not make a virtual environment in ${VENV}.`,
      "Check that the disk has room, and install Python's venv module.",
      mac ? undefined : "sudo apt install python3-venv",
    );
  }
  throw new Stop(
    "No Python 3.11 or later",
    "The bridge needs Python 3.11 or later, and none was found.",
    "Install one, then try again.",
    mac ? "brew install python@3.13" : "sudo apt install python3 python3-venv",
  );
}

function digest() {
  const hash = createHash("sha256");
  for (const name of fs.readdirSync(SOURCE, { recursive: true }).sort()) {
    const path = join(SOURCE, name);
    if (fs.statSync(path).isFile()) hash.update(name).update(fs.readFileSync(path));
  }
  return hash.digest("hex");
}

const works = () => fs.existsSync(STAMP) && tool(COMMAND, "--help").ok;

// The service runs a copy of its own, so nothing here can break a bridge that is running.
function install() {
  if (!fs.existsSync(SOURCE)) {
    throw new Stop("No bridge inside", "This launcher is not packed.", "Make it with npm pack.");
  }
  const wanted = digest();
  if (works() && fs.readFileSync(STAMP, "utf8") === wanted) return;
  step("checking", { detail: "Installing the bridge and its Python libraries" });
  // Relative, because uv splits the path of a constraint at each space.
  const wants = ["--constraint", "bridge/requirements.lock", "./bridge"];
  const installed = tool(...makeEnvironment(), ...wants);
  if (!installed.ok) {
    throw new Stop(
      "The bridge did not install",
      `The bridge's libraries could not be installed: ${installed.said}`,
      "Check the network and pip's settings, then try again.",
    );
  }
  fs.writeFileSync(STAMP, wanted);
}

// The bridge's advice names this command. One that is there already is somebody's own.
function link() {
  try {
    fs.mkdirSync(dirname(LINK), { recursive: true });
    fs.symlinkSync(COMMAND, LINK);
  } catch (error) {
    if (error.code !== "EEXIST") console.log(`The chips-hermes command is ${COMMAND}.`);
  }
}

function uninstall() {
  const linked = fs.lstatSync(LINK, { throwIfNoEntry: false })?.isSymbolicLink();
  if (linked && fs.readlinkSync(LINK) === COMMAND) fs.rmSync(LINK);
  fs.rmSync(VENV, { recursive: true, force: true });
}

const handOver = (command, ...words) => spawnSync(command, words, { stdio: "inherit" }).status ?? 1;

function keep(config) {
  install();
  link();
  return handOver(COMMAND, "keep", ...config);
}

function stop(config) {
  const command = tool(KEPT, "--help").ok ? KEPT : works() && COMMAND;
  if (command || fs.existsSync(SERVICE)) {
    if (!command) install();
    const code = handOver(command || COMMAND, "keep", "--stop", ...config);
    if (code !== 0) return code;
  } else {
    console.log("No service is installed, so there is nothing to stop.");
  }
  uninstall();
  return 0;
}

function main(words) {
  // A card's `args` come first. The only one that means something here is a config's path.
  const action = new Map([["--keep", keep], ["--stop", stop]]).get(words.at(-1));
  const [config, ...extra] = words.slice(0, -1);
  if (!action || extra.length > 0 || /^-|:\/\//.test(config ?? "")) {
    console.error("Usage: launcher.js [CONFIG] --keep|--stop. The link goes in CHIPS_JOIN_LINK.");
    return 2;
  }
  try {
    return action(config ? ["--config", config] : []);
  } catch (error) {
    if (!(error instanceof Stop || error.code)) throw error;
    const { words } =
      error instanceof Stop
        ? error
        : new Stop("A file could not be used", `${error.message}.`, "Correct that, and try again.");
    step("failed", words);
    const still = env.CHIPS_JOIN_LINK && "Your link is still good.";
    const run = words.copy && `To do so, run: ${words.copy}`;
    console.error([words.says, words.doing, still, run].filter(Boolean).join(" "));
    return 1;
  }
}

process.exitCode = main(process.argv.slice(2));
