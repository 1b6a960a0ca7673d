import { useMutation, useQuery } from "@tanstack/react-query";
import { api, got, type Schemas } from "./client";
import { LIVE, queries } from "./live";

export type Job = Schemas["Job"];

/** Follows the latest job of a kind, which is still there after a reload. */
export function useJob(kind: string) {
  const { data } = useQuery({
    queryKey: ["job", kind],
    queryFn: () => got(api.GET("/api/jobs/{kind}", { params: { path: { kind } } })),
    ...LIVE,
    refetchInterval: (query) => (query.state.data?.running ? 400 : false),
  });
  return data ?? null;
}

/** Makes a mutation of a route that starts a job, and has `useJob` follow that job at once. */
export function useStartJob<Given = void>(start: (given: Given) => Promise<Job>) {
  return useMutation({
    mutationFn: start,
    onSuccess(job) {
      queries.setQueryData(["job", job.kind], job);
      queries.setQueryData(["pulse"], { job: job.kind, error: null });
    },
  });
}
