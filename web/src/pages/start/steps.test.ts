import { expect, test } from "vitest";
import { type Facts, nextStep, stepStates } from "./steps";

const setting = { runner: "service", key: "held", blocked: [] } satisfies Facts["setting"];
const ready: Facts = {
  hasHermes: true,
  diff: "",
  gateway: { is_local: true, state: "ok" },
  setting,
  job: null,
};

test.each<[string, Partial<Facts>, string]>([
  ["all is done", {}, "hello"],
  ["nothing is known", { hasHermes: undefined, gateway: undefined }, "hermes"],
  ["the plan could not be read", { diff: undefined }, "setup"],
  ["the gateway has no model", { gateway: { is_local: true, state: "trouble" } }, "gateway"],
  ["the key is revoked", { setting: { ...setting, key: "revoked" } }, "join"],
  ["the link is spent, but its job goes on", { job: "join" }, "join"],
  ["the bridge is in a terminal", { setting: { ...setting, runner: "terminal" } }, "keep"],
  [
    "no service can be had, and the bridge runs",
    { setting: { ...setting, runner: "background", blocked: [{ why: "no_manager" }] } },
    "hello",
  ],
  [
    "no service can be had, and the bridge is stopped",
    { setting: { ...setting, runner: "none", blocked: [{ why: "no_manager" }] } },
    "keep",
  ],
  [
    "Hermes answers from another machine",
    { hasHermes: false, diff: undefined, gateway: { is_local: false, state: "ok" } },
    "hello",
  ],
])("when %s", (_, change, next) => {
  expect(nextStep(stepStates({ ...ready, ...change }))).toBe(next);
});
