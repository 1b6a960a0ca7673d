import { QueryClient, useQuery } from "@tanstack/react-query";
import { api, got } from "./client";

const PULSE_EVERY = 400;

export const queries = new QueryClient({
  defaultOptions: {
    // The server is on this machine, so whether the browser is online says nothing.
    queries: { retry: false, refetchOnWindowFocus: false, networkMode: "always" },
    mutations: { networkMode: "always" },
  },
});

/** Spread into a query's options, to have it fetched again whenever something has changed. */
export const LIVE = { meta: { live: true }, refetchInterval: 10_000 };

const stale = new Set<string>();
let revision: string | undefined;

/** Fetches each live query that a change has outdated. One on its way is left to a later pulse. */
function refresh(changed: boolean) {
  for (const query of queries.getQueryCache().findAll({ predicate: (one) => !!one.meta?.live })) {
    if (changed) stale.add(query.queryHash);
    if (query.state.fetchStatus === "idle" && stale.delete(query.queryHash)) {
      void queries.invalidateQueries({ queryKey: query.queryKey, exact: true });
    }
  }
}

const pulse = {
  queryKey: ["pulse"],
  async queryFn() {
    try {
      const found = await got(api.GET("/api/pulse"));
      refresh(found.revision !== revision);
      revision = found.revision;
      return { job: found.job, error: null };
    } catch (error) {
      // As an answer it stands until the next one. A query's error is cleared at each try.
      revision = undefined;
      return { job: null, error: error as Error };
    }
  },
};

/** Keeps the live queries fresh while the page is in view, and gives what stands in the way. */
export function usePulse() {
  return useQuery({ ...pulse, refetchInterval: PULSE_EVERY }).data?.error ?? null;
}

/** Says whether the panel does not answer, which the top of the window then says. */
export function useIsAway() {
  return !!useQuery({ ...pulse, staleTime: Infinity }).data?.error;
}

/** Names the kind of the job that runs. No other can start until it has ended. */
export function useRunningJob() {
  return useQuery({ ...pulse, staleTime: Infinity }).data?.job ?? null;
}

export function useStatus() {
  return useQuery({ queryKey: ["status"], queryFn: () => got(api.GET("/api/status")), ...LIVE });
}
