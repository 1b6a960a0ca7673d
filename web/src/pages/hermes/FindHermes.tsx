import { CircleCheck, RefreshCw, SearchX } from "lucide-react";
import { useTranslation } from "react-i18next";
import { useJob } from "../../api/jobs";
import { Loading } from "../../ui/layout";
import { JobOutput } from "../../ui/Output";
import { Trouble } from "../../ui/Trouble";
import { Command } from "./Command";
import { useHermesFound } from "./found";
import { InstallForm } from "./InstallForm";

/** Says where Hermes is, or where it was looked for, and installs it. It has no heading. */
export default function FindHermes() {
  const { t } = useTranslation("hermes");
  const { data, error, refetch } = useHermesFound();
  const job = useJob("hermes.install");
  if (!data) return error ? <Trouble error={error} /> : <Loading />;
  const Icon = data.found ? CircleCheck : SearchX;
  const missing = job?.running ? "find.installing" : "find.missing";
  const chooseModel = `${data.executable} model`;
  return (
    <div className="flex min-w-0 flex-col gap-4">
      <div className="flex flex-wrap items-center justify-between gap-3">
        <p role="status" className="flex min-w-0 items-center gap-2 wrap-anywhere">
          <Icon
            aria-hidden
            className={`size-4 shrink-0 ${data.found ? "text-success" : "text-muted"}`}
          />
          {data.found ? t("find.found", { path: data.executable }) : t(missing)}
        </p>
        <button type="button" className="btn btn-sm" onClick={() => void refetch()}>
          <RefreshCw aria-hidden className="size-3.5" />
          {t("find.again")}
        </button>
      </div>
      <details>
        <summary className="text-muted w-fit cursor-pointer">
          {t("find.tried", { count: data.tried.length })}
        </summary>
        <ul className="my-2 flex flex-col gap-1 font-mono text-xs wrap-anywhere">
          {data.tried.map((path) => (
            <li key={path}>{path}</li>
          ))}
        </ul>
        <p className="text-muted">{t("find.elsewhere")}</p>
      </details>
      {!data.found && !job?.running && <InstallForm found={data} />}
      <JobOutput job={job} />
      {data.found && job?.exit_code === 0 && (
        <div className="flex flex-col gap-2">
          <p>{t("install.model")}</p>
          <Command>{chooseModel}</Command>
        </div>
      )}
    </div>
  );
}
