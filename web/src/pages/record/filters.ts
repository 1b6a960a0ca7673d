import { startOf } from "./days";

export const PAGE_SIZE = 50;
export const STATUSES = ["completed", "failed", "stopped", "going", "unknown"] as const;
export const ORIGINS = [
  "message",
  "heartbeat",
  "workflow",
  "lane",
  "process",
  "compression",
  "fresh",
] as const;
export const FILTERS = ["search", "agent", "room", "status", "origin", "from", "to"] as const;

export type FilterName = (typeof FILTERS)[number];

const LAST_PAGE = 20_000;

export function pageOf(address: URLSearchParams) {
  return Math.min(Math.max(Math.floor(Number(address.get("page"))) || 1, 1), LAST_PAGE);
}

/** Reads the page's address as a query for the list. What makes no sense there is left out. */
export function queryOf(address: URLSearchParams) {
  return {
    search: address.get("search")?.slice(0, 200) ?? "",
    agent: address.get("agent") ?? undefined,
    room: address.get("room") ?? undefined,
    status: STATUSES.find((one) => one === address.get("status")),
    origin: ORIGINS.find((one) => one === address.get("origin")),
    since: startOf(address.get("from") ?? ""),
    until: startOf(address.get("to") ?? "", 1),
    offset: (pageOf(address) - 1) * PAGE_SIZE,
    limit: PAGE_SIZE,
  };
}

/** Changes one part of the address. A new filter starts again at the first page. */
export function changed(address: URLSearchParams, name: FilterName | "page", value: string) {
  const next = new URLSearchParams(address);
  next.delete("page");
  if (value) next.set(name, value);
  else next.delete(name);
  return next;
}
