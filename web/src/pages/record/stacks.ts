import type { Schemas } from "../../api/client";

export type Measure = "turns" | "usd";

export interface Series {
  /** Null for the agents that are shown together. */
  agent: string | null;
  days: number[];
  total: number;
}

export const MOST_SERIES = 6;

export function sum(values: number[]) {
  return values.reduce((all, one) => all + one, 0);
}

/** Gives each agent's days, the busiest first, in an order that both measures share. */
export function stack(totals: Schemas["DayTotal"][], measure: Measure, days: number): Series[] {
  const turns = new Map<string, number>();
  for (const one of totals) turns.set(one.agent, (turns.get(one.agent) ?? 0) + one.turns);
  const ranked = [...turns].sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0]));
  const agents = ranked.map(([agent]) => agent);
  const apart = agents.length > MOST_SERIES ? agents.slice(0, MOST_SERIES - 1) : agents;
  return [...apart, ...(apart === agents ? [] : [null])].map((agent) => {
    const values = Array<number>(days).fill(0);
    for (const one of totals) {
      const belongs = agent === null ? !apart.includes(one.agent) : one.agent === agent;
      if (belongs) values[one.day] = (values[one.day] ?? 0) + one[measure];
    }
    return { agent, days: values, total: sum(values) };
  });
}

/** Gives a round top for the axis, whose half is round too. */
export function roundTop(highest: number, least: number) {
  const wanted = Math.max(highest, least);
  const power = 10 ** Math.floor(Math.log10(wanted));
  return ([1, 2, 4, 6, 8].find((step) => step * power >= wanted) ?? 10) * power;
}
