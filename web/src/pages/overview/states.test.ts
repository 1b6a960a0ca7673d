import { expect, test } from "vitest";
import { agentState, bridgeState, chipsState, turnsByAgent } from "./states";

test.each([
  [false, "stopped", null, "none", "stopped", "unjoined"],
  [false, "stopped", null, "held", "stopped", "offline"],
  [false, "stopped", null, "revoked", "stopped", "revoked"],
  [true, "starting", null, "held", "starting", "connecting"],
  [true, "ok", 1, "held", "running", "connected"],
  [true, "unreachable", 1, "held", "running", "reconnecting"],
  [true, "bad_key", 1, "held", "waiting", "revoked"],
  [true, "broken", 1, "held", "waiting", "offline"],
] as const)("running %s, %s since %s, key %s", (running, state, started, key, bridge, chips) => {
  expect(bridgeState({ running, state, started })).toBe(bridge);
  expect(chipsState({ running, state, started }, key)).toBe(chips);
});

test("an agent whose Hermes is in trouble is not shown as working", () => {
  const states = ["ok", "unreachable", "bad_key", "of a later release"];
  expect(states.map((state) => agentState(state, 1))).toEqual([
    "working",
    "down",
    "trouble",
    "trouble",
  ]);
});

test("a turn of the bridge's own room counts as Main's", () => {
  const going = ["harness", "b", "b"].map((agent_id) => ({ agent_id }));
  expect(turnsByAgent([{ id: "a" }, { id: "b" }, { id: null }], going)).toEqual([1, 2, 0]);
});
