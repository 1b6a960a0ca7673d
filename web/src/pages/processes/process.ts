import type { Schemas } from "../../api/client";

export type Process = Schemas["TrackedProcess"];

export function isAlive(process: Process) {
  return process.status === "starting" || process.status === "running";
}

/** Names a process in a way that outlasts a restart. */
export function identity(process: Process) {
  return `${process.agent_id}/${process.id}`;
}

/** Tells apart the ways of being stopped. */
export function stateOf(process: Process) {
  if (process.status !== "stopped" || process.ended_by === "asked") return process.status;
  return process.ended_by === "itself" ? "finished" : "interrupted";
}

/** Keeps the newest of each name, in an order that no restart or ending changes. */
export function forCards(oldestFirst: Process[]) {
  const newest = new Map(oldestFirst.map((process) => [identity(process), process]));
  return [...newest.values()].sort(
    (one, other) => one.agent.localeCompare(other.agent) || one.id.localeCompare(other.id),
  );
}
