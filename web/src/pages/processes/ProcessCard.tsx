import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { api, got } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/layout";
import { Output } from "../../ui/Output";
import { Actions } from "./Actions";
import { Facts } from "./Facts";
import { isAlive, type Process, stateOf } from "./process";

const TONES = {
  starting: "busy",
  running: "good",
  crashed: "bad",
  stopped: "idle",
  finished: "idle",
  interrupted: "warn",
} as const;

function Log({ process }: { process: Process }) {
  const { t } = useTranslation("processes");
  const { key, id, log_revision } = process;
  const { data } = useQuery({
    queryKey: ["process log", key, log_revision],
    queryFn: () => got(api.GET("/api/processes/{key}/log", { params: { path: { key } } })),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  if (!data) return null;
  if (!data.output) return <p className="text-muted">{t(isAlive(process) ? "quiet" : "silent")}</p>;
  return <Output label={t("log", { id })}>{data.output}</Output>;
}

export function ProcessCard({ process }: { process: Process }) {
  const { t } = useTranslation("processes");
  const state = stateOf(process);
  return (
    <Card
      title={process.id}
      hint={t("startedBy", { agent: process.agent })}
      actions={
        <span role="status">
          <Badge tone={TONES[state]}>{t(`state.${state}`)}</Badge>
        </span>
      }
    >
      <Facts process={process} />
      <Log process={process} />
      <Actions process={process} />
    </Card>
  );
}
