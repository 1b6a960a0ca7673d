import type { Schemas } from "../../api/client";
import type { Tone } from "../../ui/Badge";

type Status = Pick<Schemas["Status"], "running" | "state" | "started">;

export const TONES = {
  running: "good",
  connected: "good",
  ok: "good",
  starting: "busy",
  connecting: "busy",
  working: "busy",
  waiting: "warn",
  reconnecting: "warn",
  degraded: "warn",
  stuck: "warn",
  revoked: "bad",
  down: "bad",
  trouble: "bad",
  stopped: "idle",
  offline: "idle",
  unjoined: "idle",
  removed: "idle",
} satisfies Record<string, Tone>;

export function bridgeState({ running, state, started }: Status) {
  if (!running) return "stopped";
  if (state === "bad_key" || state === "broken") return "waiting";
  return started === null ? "starting" : "running";
}

export function chipsState({ running, state }: Status, key?: Schemas["BridgeSetting"]["key"]) {
  if (state === "ok") return "connected";
  if (state === "bad_key" || key === "revoked") return "revoked";
  if (state === "unreachable") return "reconnecting";
  if (running && state === "starting") return "connecting";
  return key === "none" ? "unjoined" : "offline";
}

const AGENT_STATES = ["ok", "starting", "stopped", "degraded", "removed"] as const;

export function agentState(state: string, turns: number) {
  if (state === "ok" && turns > 0) return "working";
  if (state === "unreachable") return "down";
  return AGENT_STATES.find((known) => known === state) ?? "trouble";
}

/** Counts the turns of each agent, in order. Main has those that no listed agent has. */
export function turnsByAgent(agents: { id: string | null }[], going: { agent_id: string }[]) {
  const places = going.map((turn) =>
    Math.max(
      0,
      agents.findIndex((agent) => agent.id === turn.agent_id),
    ),
  );
  return agents.map((_, index) => places.filter((place) => place === index).length);
}
