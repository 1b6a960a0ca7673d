import { RefreshCw } from "lucide-react";
import { useTranslation } from "react-i18next";
import { api, got, type Schemas } from "../../api/client";
import { Card } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import { Finding } from "./Finding";
import { Opinion } from "./Opinion";
import { useGateways, useSlowQuery } from "./queries";

function Findings({ of }: { of: Schemas["Finding"][] }) {
  return (
    <ul className="divide-base-300 divide-y">
      {of.map((finding, index) => (
        <Finding key={`${finding.check} ${finding.action} ${index}`} {...finding} />
      ))}
    </ul>
  );
}

export function CheckupCard({ status }: { status: Schemas["Status"] }) {
  const { t } = useTranslation("overview");
  const gateways = useGateways();
  const states = gateways.data?.gateways.map((gateway) => gateway.state);
  const facts = JSON.stringify([status.pid, status.state, status.failed, states]);
  const { data, error, isFetching, refetch } = useSlowQuery(
    "doctor",
    () => got(api.GET("/api/overview/doctor")),
    gateways.isPending ? null : facts,
  );
  const at = (level: string) => data?.checks.filter((one) => one.level === level) ?? [];
  const [failed, warned, passed] = [at("fail"), at("warn"), at("ok")];
  const verdict = failed.length ? t("checkup.toFix", { count: failed.length }) : t("checkup.well");
  const summary = data && !isFetching ? verdict : t("checkup.checking");
  return (
    <Card
      title={t("checkup.title")}
      hint={<span role="status">{!error && summary}</span>}
      actions={
        <button type="button" className="btn btn-sm" onClick={() => isFetching || void refetch()}>
          <RefreshCw
            aria-hidden
            className={`size-3.5 ${isFetching ? "motion-safe:animate-spin" : ""}`}
          />
          {t("checkup.again")}
        </button>
      }
    >
      <Trouble error={error} />
      {failed.length + warned.length > 0 && <Findings of={[...failed, ...warned]} />}
      {passed.length > 0 && (
        <details>
          <summary className="text-muted w-fit cursor-pointer">
            {t("checkup.passed", { count: passed.length })}
          </summary>
          <div className="mt-3">
            <Findings of={passed} />
          </div>
        </details>
      )}
      <Opinion />
    </Card>
  );
}
