import { type ReactNode, useEffect, useRef } from "react";
import { useTranslation } from "react-i18next";
import type { Job } from "../../api/jobs";
import { useRunningJob } from "../../api/live";
import { JobOutput, Output } from "../../ui/Output";
import { type Deed, useBlock } from "./queries";

export function Figures({ children }: { children: [label: string, value: ReactNode][] }) {
  return (
    <dl className="flex flex-wrap gap-x-8 gap-y-3">
      {children.map(([label, value]) => (
        <div key={label} className="min-w-0">
          <dt className="text-muted text-xs">{label}</dt>
          <dd className="text-base font-medium wrap-anywhere tabular-nums">{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Says why the button for a deed is disabled. Next to a running job's own output, it is `quiet`. */
export function WhyNot({ deed, quiet }: { deed: Deed; quiet?: string }) {
  const { t } = useTranslation("overview");
  const block = useBlock(deed);
  const job = useRunningJob();
  if (block) return <p className="text-muted text-xs">{t(`why.${block.why}`)}</p>;
  return job && job !== quiet ? <p className="text-muted text-xs">{t("why.busy")}</p> : null;
}

/** Shows a job while it runs, and if it failed. What a finished one printed is a click away. */
export function Progress({ job }: { job: Job | null }) {
  const { t } = useTranslation("overview");
  const box = useRef<HTMLDivElement>(null);
  const running = job?.running;
  useEffect(() => {
    if (running) box.current?.scrollIntoView({ block: "nearest" });
  }, [running]);
  if (!job) return null;
  if (job.running) {
    return (
      <div ref={box} className="scroll-mt-40">
        <JobOutput job={job} />
      </div>
    );
  }
  const hasFailed = job.exit_code !== 0;
  return (
    <details key={job.number} open={hasFailed}>
      <summary
        className={`w-fit cursor-pointer ${hasFailed ? "text-error" : "text-muted text-xs"}`}
      >
        <span role={hasFailed ? "alert" : undefined}>
          {t(hasFailed ? "job.failed" : "job.done")}
        </span>
      </summary>
      <div className="mt-2">
        <Output label={t("job.output")}>{job.output}</Output>
      </div>
    </details>
  );
}
