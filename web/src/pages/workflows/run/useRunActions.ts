import { useMutation } from "@tanstack/react-query";
import { api, got, type Schemas } from "../../../api/client";
import { refreshAll } from "../queries";

/** Answers, cancels and retries a run, one at a time. None is offered while it is `isAway`. */
export function useRunActions(run: string, isAway: boolean) {
  const params = { path: { run } };
  const { mutate, error, isPending } = useMutation({
    mutationFn: (act: () => Promise<unknown>) => act(),
    onSettled: refreshAll,
  });
  return {
    error,
    isDisabled: isPending || isAway,
    answer: (body: Schemas["WorkflowAnswer"]) =>
      mutate(() => got(api.POST("/api/workflows/runs/{run}/answer", { params, body }))),
    cancel: () => mutate(() => got(api.POST("/api/workflows/runs/{run}/cancel", { params }))),
    retry: (node?: string) =>
      mutate(() => got(api.POST("/api/workflows/runs/{run}/retry", { params, body: { node } }))),
  };
}

export type RunActions = ReturnType<typeof useRunActions>;
