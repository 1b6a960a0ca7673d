import { useQuery } from "@tanstack/react-query";
import { SquareTerminal } from "lucide-react";
import { useTranslation } from "react-i18next";
import { api, got } from "../../api/client";
import { LIVE } from "../../api/live";
import { Empty, Loading, Page } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import { forCards, identity, isAlive } from "./process";
import { ProcessCard } from "./ProcessCard";

const LOOK_EVERY = 300;

/** Lists the processes. What they print, and a port that opens, are seen only by looking. */
function useProcesses() {
  const listed = useQuery({
    queryKey: ["processes"],
    queryFn: () => got(api.GET("/api/processes")),
    ...LIVE,
    refetchInterval: ({ state }) => (state.data?.some(isAlive) ? LOOK_EVERY : LIVE.refetchInterval),
  });
  useQuery({
    queryKey: ["processes", "look"],
    queryFn: () => got(api.POST("/api/processes/look")).then(() => null),
    enabled: !!listed.data?.some((process) => process.status === "starting"),
    refetchInterval: LOOK_EVERY / 2,
  });
  return listed;
}

export default function ProcessesPage() {
  const { t } = useTranslation(["processes", "common"]);
  const { data, error, isPending } = useProcesses();
  return (
    <Page title={t("common:pages.processes")} hint={t("hint")}>
      {isPending && <Loading />}
      <Trouble error={error} />
      {data?.length === 0 && <Empty icon={SquareTerminal} title={t("none")} hint={t("noneHint")} />}
      {forCards(data ?? []).map((process) => (
        <ProcessCard key={identity(process)} process={process} />
      ))}
    </Page>
  );
}
