import { useQuery } from "@tanstack/react-query";
import { api, got } from "../../api/client";
import { LIVE } from "../../api/live";

/** Looks for the `hermes` command. `data.found` says whether there is one. */
export function useHermesFound() {
  return useQuery({
    queryKey: ["hermes", "found"],
    queryFn: () => got(api.GET("/api/hermes/found")),
    ...LIVE,
  });
}
