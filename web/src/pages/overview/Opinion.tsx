import { Stethoscope } from "lucide-react";
import { useTranslation } from "react-i18next";
import { api, got } from "../../api/client";
import { useJob, useStartJob } from "../../api/jobs";
import { useRunningJob } from "../../api/live";
import { JobOutput, Output } from "../../ui/Output";
import { Trouble } from "../../ui/Trouble";

/** Runs Hermes's own doctor on a press. What it says is shown, and decides nothing. */
export function Opinion() {
  const { t } = useTranslation("overview");
  const job = useJob("opinion");
  const running = useRunningJob();
  const start = useStartJob(() => got(api.POST("/api/overview/hermes-doctor")));
  return (
    <div className="border-base-300 flex flex-col gap-3 border-t pt-4">
      <div className="flex flex-wrap items-center justify-between gap-3">
        <div className="min-w-0 grow basis-64">
          <h3 className="font-medium">{t("opinion.title")}</h3>
          <p className="text-muted">{t("opinion.hint")}</p>
          {running && running !== "opinion" && (
            <p className="text-muted text-xs">{t("why.busy")}</p>
          )}
        </div>
        <button
          type="button"
          className="btn btn-sm"
          disabled={running !== null || start.isPending}
          onClick={() => start.mutate()}
        >
          <Stethoscope aria-hidden className="size-3.5" />
          {t("opinion.ask")}
        </button>
      </div>
      <Trouble error={start.error} />
      {job?.exit_code === 0 ? (
        <Output label={t("opinion.title")}>{job.output}</Output>
      ) : (
        <JobOutput job={job} />
      )}
    </div>
  );
}
