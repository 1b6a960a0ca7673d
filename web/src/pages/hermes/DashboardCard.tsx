import { useMutation, useQuery } from "@tanstack/react-query";
import { ExternalLink, ShieldAlert, Square } from "lucide-react";
import { useTranslation } from "react-i18next";
import { useRoute } from "wouter";
import { api, got, Problem, type Schemas } from "../../api/client";
import { LIVE, queries } from "../../api/live";
import { Badge } from "../../ui/Badge";
import { Card, Loading } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import { Command } from "./Command";
import { PortForm } from "./PortForm";

const KEY = ["hermes", "dashboard"];
const TONES = { stopped: "idle", starting: "busy", running: "good" } as const;
const INSTALL = "chips-hermes hermes install";
// Its origin is not the panel's. It may do all that it does in a tab, but lead the panel away.
const SANDBOX =
  "allow-scripts allow-same-origin allow-forms allow-modals allow-downloads allow-popups allow-popups-to-escape-sandbox";

const onSuccess = (state: Schemas["DashboardState"]) => queries.setQueryData(KEY, state);

/** Hermes's own dashboard: a way to start it, and then its frame. */
export function DashboardCard(props: { lacksPages: boolean; hindrance: string | false }) {
  const { t } = useTranslation(["hermes", "common"]);
  const [isInView] = useRoute("/hermes/*?");
  const { data, error } = useQuery({
    queryKey: KEY,
    queryFn: () => got(api.GET("/api/hermes/dashboard")),
    ...LIVE,
    // The command line starts and stops it too, and tells nobody.
    refetchInterval: isInView ? 1000 : false,
  });
  const start = useMutation({
    mutationFn: (port: number) => got(api.POST("/api/hermes/dashboard/start", { body: { port } })),
    onSuccess,
  });
  const stop = useMutation({
    mutationFn: () => got(api.POST("/api/hermes/dashboard/stop")),
    onMutate: start.reset,
    onSuccess,
  });
  if (!data) return error ? <Trouble error={error} /> : <Loading />;
  const phase = start.isPending ? "starting" : data.phase;
  const code = start.error instanceof Problem ? start.error.code : null;
  const lacksPages = props.lacksPages || code === "no_pages";
  const isExplained = code === "no_pages" || code === "port_taken" || phase === "running";
  return (
    <Card
      title={t("dashboard.title")}
      hint={t("dashboard.hint")}
      actions={
        <>
          <span role="status">
            <Badge tone={TONES[phase]}>{t(`dashboard.${phase}`)}</Badge>
          </span>
          {phase === "running" && (
            <a href={data.url} target="_blank" rel="noreferrer" className="btn btn-sm">
              <ExternalLink aria-hidden className="size-3.5" />
              {t("dashboard.open")}
            </a>
          )}
          {data.phase !== "stopped" && (
            <button
              type="button"
              className="btn btn-sm"
              disabled={stop.isPending}
              onClick={() => stop.mutate()}
            >
              <Square aria-hidden className="size-3.5" />
              {t("common:action.stop")}
            </button>
          )}
        </>
      }
    >
      {lacksPages && phase === "stopped" ? (
        <div className="flex flex-col gap-2">
          <p>{t("dashboard.noPages")}</p>
          <Command>{INSTALL}</Command>
        </div>
      ) : (
        <p className="rounded-field bg-warning/10 flex gap-2 p-3">
          <ShieldAlert aria-hidden className="text-warning mt-0.5 size-4 shrink-0" />
          {t("dashboard.warning")}
        </p>
      )}
      {phase === "running" ? (
        <iframe
          key={data.pid}
          src={data.url}
          title={t("dashboard.frame")}
          sandbox={SANDBOX}
          allow="clipboard-write"
          className="rounded-field border-base-300 h-[80dvh] min-h-96 w-full border"
        />
      ) : (
        <PortForm
          key={data.port}
          port={data.port}
          disabled={lacksPages || phase === "starting" || !!props.hindrance}
          note={props.hindrance || (phase === "starting" && t("dashboard.wait"))}
          taken={code === "port_taken" ? start.variables : undefined}
          onStart={start.mutate}
        />
      )}
      <Trouble error={stop.error ?? (isExplained ? null : start.error)} />
    </Card>
  );
}
