import { expect, test } from "vitest";
import { changes, clashes, edited, insisted } from "./edits";

test("putting a field back as it is saved leaves nothing to save", () => {
  const once = edited({}, "allow", ["owner"], undefined, ["admin", "owner"]);
  expect(changes(once)).toEqual({ allow: ["owner"] });
  expect(edited(once, "allow", ["owner", "admin"], undefined, ["admin", "owner"])).toEqual({});
  expect(edited(edited({}, "name", "A", undefined, "Hermes"), "name", "")).toEqual({});
});

test("text that passes through the default as it is typed is kept", () => {
  expect(changes(edited({}, "name", "Hermes", undefined, "Hermes"))).toEqual({ name: "Hermes" });
});

test("only a field that was changed in both places clashes", () => {
  const edits = edited({}, "name", "Mine", "Old");
  expect(clashes(edits, { name: "Old", url: "new" })).toEqual([]);
  expect(clashes(edits, { name: "Mine" })).toEqual([]);
  expect(clashes(edits, { name: "Theirs" })).toEqual(["name"]);
  expect(clashes(edits, {})).toEqual(["name"]);
});

test("a clash stands through more typing, until the person insists", () => {
  const saved = { name: "Theirs" };
  const edits = edited(edited({}, "name", "M"), "name", "Mine", saved.name);
  expect(clashes(edits, saved)).toEqual(["name"]);
  expect(clashes(insisted(edits, saved), saved)).toEqual([]);
});
