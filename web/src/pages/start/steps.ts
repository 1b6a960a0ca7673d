import type { Schemas } from "../../api/client";

export const STEPS = ["hermes", "setup", "gateway", "join", "keep", "hello"] as const;
export type StepName = (typeof STEPS)[number];
export type StepState = "done" | "skipped" | "todo";

/** What is known so far. Whatever is missing counts as not done. */
export interface Facts {
  hasHermes?: boolean;
  diff?: string;
  gateway?: Pick<Schemas["Gateway"], "is_local" | "state">;
  setting?: Pick<Schemas["BridgeSetting"], "runner" | "key"> & { blocked: { why: string }[] };
  job: string | null;
}

function doneIf(isDone: boolean | undefined): StepState {
  return isDone ? "done" : "todo";
}

function keepState({ setting, job }: Facts): StepState {
  if (!setting || setting.runner === "none" || job === "join") return "todo";
  if (setting.runner === "service" || setting.runner === "other") return "done";
  const cannot = ["no_manager", "own_service", "trial"];
  return setting.blocked.some((block) => cannot.includes(block.why)) ? "skipped" : "todo";
}

export function stepStates(facts: Facts): Record<StepName, StepState> {
  const { hasHermes, diff, gateway, setting, job } = facts;
  const isElsewhere = gateway?.state === "ok" && !gateway.is_local;
  const isTrial = setting?.runner === "trial";
  return {
    hermes: !hasHermes && (isElsewhere || isTrial) ? "skipped" : doneIf(hasHermes),
    setup: diff !== "" && (isElsewhere || isTrial) ? "skipped" : doneIf(diff === ""),
    gateway: doneIf(gateway?.state === "ok"),
    join: doneIf(setting?.key === "held" && job !== "join"),
    keep: keepState(facts),
    hello: "todo",
  };
}

export function nextStep(states: Record<StepName, StepState>) {
  return STEPS.find((name) => states[name] === "todo") ?? "hello";
}
