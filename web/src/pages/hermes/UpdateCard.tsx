import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { api, got, type Schemas } from "../../api/client";
import type { Job } from "../../api/jobs";
import { useRunningJob } from "../../api/live";
import { Card } from "../../ui/layout";
import { JobOutput } from "../../ui/Output";
import { Trouble } from "../../ui/Trouble";
import { Command } from "./Command";
import { UpdateDialog } from "./UpdateDialog";
import { wayBack } from "./wayBack";

interface Props {
  about?: Schemas["HermesAbout"];
  job: Job | null;
  isTrial: boolean;
}

/** Looks for an update and applies it, or says how this kind of install is updated. */
export function UpdateCard({ about, job, isTrial }: Props) {
  const { t } = useTranslation(["hermes", "common"]);
  const [isAsking, setAsking] = useState(false);
  const check = useMutation({ mutationFn: () => got(api.POST("/api/hermes/update/check")) });
  const running = useRunningJob();
  const steps = job && !job.running && job.exit_code !== 0 ? wayBack(job.output) : [];
  const reason = isTrial ? t("trial") : t(`update.method.${about?.method ?? "unasked"}`);
  const otherWay = !isTrial && about?.update_command;
  return (
    <Card
      title={t("update.title")}
      hint={!otherWay && reason}
      actions={
        <>
          <button
            type="button"
            className="btn btn-sm"
            disabled={isTrial || about?.method !== "git" || job?.running}
            onClick={() => check.isPending || check.mutate()}
          >
            {check.isPending && <span aria-hidden className="loading loading-spinner loading-xs" />}
            {t("update.check")}
          </button>
          {check.data && check.data.verdict !== "current" && (
            <button
              type="button"
              className="btn btn-sm btn-primary"
              disabled={running !== null}
              onClick={() => setAsking(true)}
            >
              {t("update.begin")}
            </button>
          )}
        </>
      }
    >
      {otherWay && (
        <div className="flex flex-col gap-2">
          <p>{reason}</p>
          <Command>{otherWay}</Command>
        </div>
      )}
      <Trouble error={check.error} />
      {check.data && (
        <div role="status">
          <p className="font-medium">{t(`update.${check.data.verdict}`)}</p>
          <p lang="en" className="text-muted wrap-anywhere whitespace-pre-line">
            {check.data.said}
          </p>
          {running && <p className="text-muted">{t("common:problem.busy")}</p>}
        </div>
      )}
      <JobOutput job={job} />
      {steps.length > 0 && (
        <div role="alert" className="flex flex-col gap-2">
          <p className="font-medium">{t("update.wayBack")}</p>
          {steps.map((step) => (
            <Command key={step}>{step}</Command>
          ))}
        </div>
      )}
      {isAsking && <UpdateDialog onClose={() => setAsking(false)} onStarted={check.reset} />}
    </Card>
  );
}
