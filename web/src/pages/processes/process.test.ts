import { expect, test } from "vitest";
import { forCards, type Process, stateOf } from "./process";

function process(fields: Partial<Process>) {
  return { agent: "Ada", agent_id: "a", id: "web", status: "stopped", ...fields } as Process;
}

test("a restart leaves one card, where the old one stood", () => {
  const listed = [
    process({ key: "old", id: "api" }),
    process({ key: "web" }),
    process({ key: "other agent's", id: "api", agent: "Bo", agent_id: "b" }),
    process({ key: "new", id: "api" }),
  ];
  expect(forCards(listed).map(({ key }) => key)).toEqual(["new", "web", "other agent's"]);
});

test("a process that ended well is not called stopped", () => {
  const states = ["asked", "itself", "outside", null].map((ended_by) =>
    stateOf(process({ ended_by })),
  );
  expect(states).toEqual(["stopped", "finished", "interrupted", "interrupted"]);
});
