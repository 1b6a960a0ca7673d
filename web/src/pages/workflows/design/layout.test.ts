import { expect, test } from "vitest";
import { type Design, find, type Point } from "./document";
import { linksOf, placed, placeOf, SIZE, tidy } from "./layout";

function shaped(count: number, parents: (index: number) => number[]): Design {
  const nodes = Array.from({ length: count }, (_, index) => ({
    id: `n${index}`,
    type: "agent",
    after: parents(index).map((parent) => `n${parent}`),
  }));
  return { nodes: [...nodes, { id: "__proto__", type: "agent" }, { id: "memo", type: "note" }] };
}

function overlaps(design: Design) {
  const places = design.nodes.map((node) => placeOf(node) as Point);
  const covers = (a: Point, b: Point) =>
    a !== b && Math.abs(a.x - b.x) < SIZE.width && Math.abs(a.y - b.y) < SIZE.height;
  return places.filter((a) => places.some((b) => covers(a, b)));
}

test.each([
  ["a small tree", shaped(15, (index) => (index ? [(index - 1) >> 1] : []))],
  ["a long chain", shaped(498, (index) => (index ? [index - 1] : []))],
  ["a wide fan", shaped(200, (index) => (index ? [0] : []))],
  ["a full mesh", shaped(60, (index) => [...Array(index).keys()])],
])("%s is laid out downwards, with no node on another", (_, design) => {
  const laid = tidy(design);
  const y = (id: string) => find(laid, id)?.y as number;
  expect(overlaps(laid)).toEqual([]);
  expect(linksOf(laid).filter(({ from, to }) => y(from) >= y(to))).toEqual([]);
});

test.each([3, 300])("a loop of %i steps is laid out too", (count) => {
  expect(overlaps(tidy(shaped(count, (index) => [(index + 1) % count, index])))).toEqual([]);
});

test("a step with no place goes below its parent, and the others stay", () => {
  const nodes = [
    { id: "a", type: "trigger", x: 10, y: 20 },
    { id: "b", type: "agent", after: ["a"], x: 10, y: 164 },
    { id: "c", type: "agent", after: ["a"] },
  ];
  expect(placed({ nodes }).nodes).toEqual([nodes[0], nodes[1], { ...nodes[2], x: 282, y: 164 }]);
});

test("what follows false stands to the right of what follows true", () => {
  const laid = tidy({
    nodes: [
      { id: "if", type: "condition" },
      { id: "else", type: "agent", after: ["if"], when: { if: false } },
      { id: "then", type: "agent", after: ["if"] },
      { id: "end", type: "output", after: ["else", "then"] },
    ],
  });
  expect(find(laid, "else")?.x).toBeGreaterThan(find(laid, "then")?.x as number);
});
