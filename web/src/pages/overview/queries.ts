import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { api, got, type Schemas } from "../../api/client";
import { LIVE, useRunningJob, useStatus } from "../../api/live";

export type Deed = Schemas["Blocked"]["deed"];

const ASK_HERMES_EVERY = 5000;

export function useBridgeSetting() {
  return useQuery({
    queryKey: ["overview", "bridge"],
    queryFn: () => got(api.GET("/api/overview/bridge")),
    ...LIVE,
  });
}

/** Says why a deed cannot be done, if it cannot. */
export function useBlock(deed: Deed) {
  return useBridgeSetting().data?.blocked.find((block) => block.deed === deed);
}

/** Follows the gateways. This asks Hermes and not the bridge, and at once after a change. */
export function useGateways() {
  const agents = useStatus().data?.agents.map((agent) => `${agent.url} ${agent.state}`);
  return useQuery({
    queryKey: ["overview", "gateways", agents, useRunningJob()],
    queryFn: () => got(api.GET("/api/overview/gateways")),
    placeholderData: keepPreviousData,
    refetchInterval: ASK_HERMES_EVERY,
    gcTime: 0,
  });
}

/** Follows the turns that a deed would end or interrupt. */
export function useStakes(deed: Deed, gateway: string[] = []) {
  return useQuery({
    queryKey: ["overview", "stakes", deed, gateway],
    queryFn: () => got(api.GET("/api/overview/stakes", { params: { query: { deed, gateway } } })),
    ...LIVE,
    gcTime: 0,
  });
}

/**
 * Asks something that takes seconds: when the page opens, after each job, and when `facts` change.
 * It asks one at a time, and not while a job runs or `facts` is null.
 */
export function useSlowQuery<T>(name: string, ask: () => Promise<T>, facts: string | null) {
  const query = useQuery({ queryKey: ["slow", name], queryFn: ask, enabled: false });
  const { isFetching, refetch } = query;
  const isBusy = useRunningJob() !== null;
  const askedAt = useRef<string>(null);
  useEffect(() => {
    if (isBusy) {
      askedAt.current = null;
    } else if (facts !== null && facts !== askedAt.current && !isFetching) {
      askedAt.current = facts;
      void refetch();
    }
  }, [facts, isBusy, isFetching, refetch]);
  return query;
}
