import type { UseQueryResult } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { api, got, Problem, type Schemas } from "../../api/client";
import { useJob, useStartJob } from "../../api/jobs";
import { useRunningJob } from "../../api/live";
import { Loading } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import { Progress, WhyNot } from "../overview/parts";
import { useBlock, useStakes } from "../overview/queries";
import { Stakes } from "../overview/Stakes";
import { Diff } from "./Diff";

type Plan = Schemas["SetupPlan"];

function Proposal({ plan, query }: { plan: Plan; query: UseQueryResult<Plan> }) {
  const { t } = useTranslation("start");
  const stakes = useStakes("setup", plan.restarts).data;
  const isBlocked = !!useBlock("setup");
  const isBusy = useRunningJob() !== null;
  const apply = useStartJob((body: Schemas["SetupOrder"]) =>
    got(api.POST("/api/start/setup", { body })),
  );
  const code = apply.error instanceof Problem && apply.error.code;
  const isOutdated = code === "plan_changed" || code === "unconfirmed";
  return (
    <>
      <Diff>{plan.diff}</Diff>
      {plan.keyed_elsewhere.map((home) => (
        <p key={home}>{t("setup.keyedElsewhere", { home })}</p>
      ))}
      {plan.restarts.length > 0 && <p>{t("setup.restarts")}</p>}
      {plan.restart_yourself && <p>{t("setup.restartYourself")}</p>}
      {stakes && <Stakes stakes={stakes} fate="end" />}
      {isOutdated ? <p role="alert">{t("setup.outdated")}</p> : <Trouble error={apply.error} />}
      <div className="flex flex-wrap items-center gap-3">
        <button
          type="button"
          className="btn btn-primary btn-sm"
          disabled={!stakes || isBlocked || isBusy || apply.isPending || query.isFetching}
          onClick={() =>
            apply.mutate(
              { plan: plan.id, accepted: stakes?.marks ?? [] },
              { onError: () => void query.refetch() },
            )
          }
        >
          {(apply.isPending || query.isFetching) && (
            <span aria-hidden className="loading loading-spinner loading-xs" />
          )}
          {t("setup.apply")}
        </button>
        <WhyNot deed="setup" quiet="setup" />
      </div>
      <p className="text-muted text-xs">{t("setup.undo")}</p>
    </>
  );
}

export function SetupStep({ query }: { query: UseQueryResult<Plan> }) {
  const { t } = useTranslation("start");
  const job = useJob("setup");
  const { data: plan, error, isFetching, refetch } = query;
  if (error) {
    return (
      <>
        <Trouble error={error} />
        <button
          type="button"
          className="btn btn-sm self-start"
          onClick={() => isFetching || void refetch()}
        >
          {isFetching && <span aria-hidden className="loading loading-spinner loading-xs" />}
          {t("setup.again")}
        </button>
      </>
    );
  }
  return (
    <>
      {!plan && !job?.running && <Loading />}
      {plan && (plan.diff ? <Proposal plan={plan} query={query} /> : <p>{t("setup.nothing")}</p>)}
      <Progress job={job} />
    </>
  );
}
