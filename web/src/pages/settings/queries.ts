import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, got } from "../../api/client";
import { LIVE } from "../../api/live";

const TYPING_PAUSE = 250;

export function useSettings() {
  return useQuery({
    queryKey: ["settings"],
    queryFn: () => got(api.GET("/api/settings")),
    ...LIVE,
  });
}

/**
 * Makes a change, which lasts until the page shows what has come of it.
 * `then` is called even if the person has left the page by that time.
 */
export function useChange<Given, Result>(
  mutationFn: (given: Given) => Promise<Result>,
  then?: (result: Result, given: Given) => void,
) {
  const queries = useQueryClient();
  return useMutation({
    mutationFn,
    async onSettled(result, _, given) {
      await queries.invalidateQueries({ queryKey: ["settings"] });
      if (result) then?.(result, given);
    },
  });
}

/** Gives a value as it stood at the last pause in typing. */
export function useSettled<T>(value: T) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
