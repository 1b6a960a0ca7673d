import { ExternalLink } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { useTranslation } from "react-i18next";
import { useFormats } from "../../ui/format";
import { isAlive, type Process } from "./process";

function Fact({ label, wide, children }: { label: string; wide?: boolean; children: ReactNode }) {
  return (
    <div className={wide ? "w-full min-w-0" : "min-w-0"}>
      <dt className="text-muted text-xs">{label}</dt>
      <dd className="mt-0.5 wrap-anywhere tabular-nums">{children}</dd>
    </div>
  );
}

function Age({ since }: { since: number }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return useFormats().duration(now / 1000 - since);
}

function PortLink({ port }: { port: number }) {
  const host = `localhost:${port}`; // It may listen on either loopback address.
  return (
    <a
      href={`http://${host}/`}
      target="_blank"
      rel="noopener noreferrer"
      className="link link-primary inline-flex items-center gap-1"
    >
      {host}
      <ExternalLink aria-hidden className="size-3.5" />
    </a>
  );
}

export function Facts({ process }: { process: Process }) {
  const { t } = useTranslation("processes");
  const { duration, moment } = useFormats();
  const { port, pid, started, ended, exit_code } = process;
  const alive = isAlive(process);
  return (
    <dl className="flex flex-wrap gap-x-8 gap-y-3">
      {!!port && <Fact label={t("port")}>{alive ? <PortLink port={port} /> : port}</Fact>}
      {alive && pid && <Fact label={t("pid")}>{pid}</Fact>}
      {alive && (
        <Fact label={t("age")}>
          <Age since={started} />
        </Fact>
      )}
      {exit_code !== null && process.ended_by === "itself" && (
        <Fact label={t("exitCode")}>{exit_code}</Fact>
      )}
      {ended && <Fact label={t("ranFor")}>{duration(ended - started)}</Fact>}
      {!alive && <Fact label={t(ended ? "ended" : "started")}>{moment(ended ?? started)}</Fact>}
      <Fact label={t("folder")}>{process.cwd}</Fact>
      <Fact label={t("command")} wide>
        <code className="text-xs whitespace-pre-wrap">{process.command}</code>
      </Fact>
    </dl>
  );
}
