import { ArrowRight } from "lucide-react";
import { lazy, Suspense } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { useStatus } from "../../api/live";
import { Card, Loading, Page } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import { AgentsCard } from "./AgentsCard";
import { BridgeCard } from "./BridgeCard";
import { CheckupCard } from "./CheckupCard";
import { ChipsCard } from "./ChipsCard";
import { Gateways } from "./Gateways";
import { useBridgeSetting } from "./queries";

const UsageChart = lazy(() => import("../record/UsageChart"));

function Welcome({ why }: { why: "none" | "revoked" }) {
  const { t } = useTranslation("overview");
  return (
    <div className="rounded-box border-primary/30 bg-primary/5 flex flex-wrap items-center justify-between gap-4 border p-4 md:p-5">
      <div className="grow basis-64">
        <h2 className="text-base font-semibold">{t(`welcome.${why}.title`)}</h2>
        <p className="text-muted mt-0.5">{t(`welcome.${why}.hint`)}</p>
      </div>
      <Link href={why === "none" ? "/start" : "/start/join"} className="btn btn-primary btn-sm">
        {t(`welcome.${why}.go`)}
        <ArrowRight aria-hidden className="size-3.5" />
      </Link>
    </div>
  );
}

export default function Overview() {
  const { t } = useTranslation(["overview", "common"]);
  const { data: status, error } = useStatus();
  const setting = useBridgeSetting();
  const key = setting.data?.key;
  return (
    <Page title={t("common:pages.overview")}>
      {!status && (error ? <Trouble error={error} /> : <Loading />)}
      {status && (
        <>
          {!error && <Trouble error={setting.error} />}
          {key && key !== "held" && <Welcome why={key} />}
          <div className="grid gap-5 lg:grid-cols-2">
            <BridgeCard status={status} />
            <ChipsCard status={status} />
            <AgentsCard status={status} />
            <Card title={t("gateways.title")}>
              <Gateways />
            </Card>
          </div>
          {status.running && (
            <Suspense fallback={<Loading />}>
              <UsageChart />
            </Suspense>
          )}
          <CheckupCard status={status} />
        </>
      )}
    </Page>
  );
}
