import { expect, test } from "vitest";
import { asFile, type Design, find, parse } from "./document";
import { connect, cut, freeId, makesLoop, remove, rename, update } from "./edits";
import { type History, record, redo, undo } from "./history";

const design: Design = {
  owner: { team: 1 },
  nodes: [
    { id: "start", type: "trigger" },
    { id: "a", type: "agent", after: ["start"], mine: [] },
    { id: "a.b", type: "agent", prompt: "{{ out.a }} {{out.a.b}} {{ out.a.c }} {{ a }} out.a" },
    { id: "if", type: "condition", after: ["a"], expression: "out.a.n >= out.a.m" },
    { id: "is", type: "condition", expression: 'out.start == "x == out.a"' },
    { id: "ok", type: "approval", after: ["if"], when: { if: false }, redo: { again: "a" } },
    { id: "last", type: "agent", inputs: ["a", "out.a[0]", "a.b", "ab"] },
  ],
};

test("a rename follows the id into every field that names it, and into no other", () => {
  const renamed = rename(rename(design, "a", "$&"), "if", "check");
  expect(renamed.nodes.slice(1)).toEqual([
    { id: "$&", type: "agent", after: ["start"], mine: [] },
    { id: "a.b", type: "agent", prompt: "{{ out.$& }} {{out.a.b}} {{ out.$&.c }} {{ a }} out.a" },
    { id: "check", type: "condition", after: ["$&"], expression: "out.$&.n >= out.$&.m" },
    find(design, "is"),
    { id: "ok", type: "approval", after: ["check"], when: { check: false }, redo: { again: "$&" } },
    { id: "last", type: "agent", inputs: ["$&", "out.$&[0]", "a.b", "ab"] },
  ]);
});

test.each([
  ["a", "a", true],
  ["ok", "a", true],
  ["last", "a", true],
  ["a.b", "a", true],
  ["is", "a", false],
  ["a", "ok", false],
])("a link from %s to %s makes a loop: %s", (from, to, loops) => {
  expect(makesLoop(design, { from, to })).toBe(loops);
});

test("a link's outcome comes and goes with it", () => {
  const link = { from: "if", to: "last" };
  const linked = connect(connect(design, link), link, false);
  expect(find(linked, "last")).toMatchObject({ after: ["if"], when: { if: false } });
  expect(find(connect(linked, link), "last")).not.toHaveProperty("when");
  expect(cut(linked, link)).toEqual(design);
});

test("a removed node leaves no link to it", () => {
  expect(find(remove(design, ["a", "if"]), "ok")).toEqual({ id: "ok", type: "approval" });
});

test("an emptied field goes, and what is not known stays", () => {
  const changed = update(design, "a", { after: [], prompt: "", retries: 0 });
  expect(find(changed, "a")).toEqual({ id: "a", type: "agent", mine: [], retries: 0 });
  expect(changed.owner).toEqual({ team: 1 });
});

test.skipIf(!("rawJSON" in JSON))("a long whole number keeps its digits", () => {
  const read = parse('{"chat": 1234567890123456789, "nodes": []}') as Design;
  expect(asFile(read)).toContain('"chat": 1234567890123456789');
});

test("a new id is one that no node has", () => {
  expect([freeId(design, "a"), freeId(design, "b")]).toEqual(["a2", "b"]);
});

test("typing in one field is undone at once, and a change after an undo ends redo", () => {
  const first: History<string> = { past: [], present: "", future: [] };
  const typed = record(record(record(first, "a", "title"), "ab", "title"), "abc", "prompt");
  expect(undo(typed).present).toBe("ab");
  expect(undo(undo(undo(typed))).present).toBe("");
  expect(redo(undo(typed)).present).toBe("abc");
  expect(record(undo(typed), "x", "title")).toMatchObject({ past: ["", "ab"], future: [] });
});
