import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { api, got } from "../../api/client";
import { LIVE } from "../../api/live";
import { Notice } from "./Notice";
import { useFieldWords } from "./words";

function useUptake() {
  return useQuery({
    queryKey: ["settings", "uptake"],
    queryFn: () => got(api.GET("/api/settings/uptake")),
    ...LIVE,
  }).data;
}

/** Says what has come of a change that was saved. */
export function UptakeLine() {
  const { t } = useTranslation("settings");
  const uptake = useUptake();
  if (!uptake) return null;
  const isWaiting = uptake.state === "applied" && uptake.waiting.length > 0;
  return t(`saved.${isWaiting ? "waiting" : uptake.state}`);
}

/** Says so for as long as the bridge does not go by the config. */
export function UptakeNotice() {
  const { t } = useTranslation("settings");
  const { label } = useFieldWords("config");
  const uptake = useUptake();
  const overview = (
    <Link href="/" className="link">
      {t("uptake.overview")}
    </Link>
  );
  if (uptake?.state === "no_bridge") {
    return (
      <Notice tone="info" title={t("uptake.no_bridge")}>
        {overview}
      </Notice>
    );
  }
  if (uptake?.state === "refused") {
    return <Notice tone="warn" title={t("uptake.refused")} detail={uptake.refusal} />;
  }
  if (!uptake?.waiting.length) return null;
  const fields = uptake.waiting.map(label).join(t("comma"));
  return (
    <Notice tone="warn" title={t("uptake.waiting", { fields })}>
      {overview}
    </Notice>
  );
}
