import { afterEach, expect, test, vi } from "vitest";
import { midnights, startOf } from "./days";
import { changed, queryOf } from "./filters";
import { roundTop, stack } from "./stacks";

afterEach(() => vi.unstubAllEnvs());

function hoursBetween(times: number[]) {
  return times.slice(1).map((time, at) => (time - (times[at] ?? 0)) / 3600);
}

test("days begin at the viewer's midnights, also when the clocks change", () => {
  vi.stubEnv("TZ", "America/New_York");
  const starts = midnights(3, new Date("2026-03-10T03:00Z"));
  expect(starts[0]).toBe(Date.parse("2026-03-07T05:00Z") / 1000);
  expect(hoursBetween(starts)).toEqual([24, 23, 24]);
  expect([startOf("2026-03-08"), startOf("2026-03-08", 1)]).toEqual(starts.slice(1, 3));
});

test("nonsense in the address is left out of the query", () => {
  const query = queryOf(new URLSearchParams("status=great&from=soon&page=-4&origin=lane"));
  expect(query).toMatchObject({ status: undefined, since: undefined, offset: 0, origin: "lane" });
});

test("a new filter goes back to the first page", () => {
  const address = new URLSearchParams("page=3&room=a");
  expect(String(changed(address, "status", "failed"))).toBe("room=a&status=failed");
  expect(String(changed(address, "room", ""))).toBe("");
});

test("past six agents the least busy are shown together, and nothing is lost", () => {
  const totals = [..."abcdefgh"].map((agent, at) => ({ agent, day: 1, turns: at + 1, usd: 1 }));
  const series = stack(totals, "usd", 2);
  expect(series.map((one) => one.agent)).toEqual([..."hgfed", null]);
  expect(series.at(-1)).toEqual({ agent: null, days: [0, 3], total: 3 });
});

test("the axis ends at a round figure above the highest bar", () => {
  expect([0, 3, 10, 11, 690].map((highest) => roundTop(highest, 2))).toEqual([2, 4, 10, 20, 800]);
});
