import { useTranslation } from "react-i18next";
import type { Job } from "../api/jobs";
import { Badge } from "./Badge";
import { useFollowing } from "./useFollowing";

/** What a program printed. It keeps to the end, unless the person has scrolled up. */
export function Output({ label, children }: { label: string; children: string }) {
  const box = useFollowing<HTMLPreElement>(children);
  return (
    <pre
      ref={box}
      role="log"
      aria-live="off"
      aria-label={label}
      tabIndex={0}
      className="rounded-field border-base-300 bg-base-200 max-h-80 overflow-auto border p-3 font-mono text-xs leading-relaxed wrap-anywhere whitespace-pre-wrap"
    >
      {children}
    </pre>
  );
}

/** A job's state and its live output. */
export function JobOutput({ job }: { job: Job | null }) {
  const { t } = useTranslation();
  if (!job) return null;
  const ended = job.exit_code === 0 ? "done" : "failed";
  const state = job.running ? "running" : ended;
  const tone = ({ running: "busy", done: "good", failed: "bad" } as const)[state];
  return (
    <div className="flex flex-col gap-2">
      <p role="status">
        <Badge tone={tone}>{t(`job.${state}`)}</Badge>
      </p>
      {job.output && <Output label={t("job.output")}>{job.output}</Output>}
    </div>
  );
}
