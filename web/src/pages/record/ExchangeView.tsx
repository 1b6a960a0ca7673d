import { useQuery } from "@tanstack/react-query";
import { ArrowLeft } from "lucide-react";
import { lazy, Suspense, useEffect } from "react";
import { useTranslation } from "react-i18next";
import { Link, useSearchParams } from "wouter";
import { api, got, type Schemas } from "../../api/client";
import { LIVE } from "../../api/live";
import { Diagnostic } from "../../ui/Diagnostic";
import { useFormats } from "../../ui/format";
import { Card, Loading, Page } from "../../ui/layout";
import { useNames } from "./names";
import { Outcome } from "./Outcome";
import { RecordTrouble } from "./RecordTrouble";

// It brings the Markdown library, which the list does not wait for.
const Transcript = lazy(() => import("./Transcript"));

export function ExchangeView({ id }: { id: string }) {
  const { t } = useTranslation("record");
  const { moment } = useFormats();
  const names = useNames();
  const [address] = useSearchParams();
  const { data, error } = useQuery({
    queryKey: ["record", "exchange", id],
    queryFn: () => got(api.GET("/api/record/exchanges/{turn}", { params: { path: { turn: id } } })),
    ...LIVE,
  });
  useEffect(() => {
    scrollTo(0, 0);
    document.getElementById("page")?.focus({ preventScroll: true });
  }, []);
  const exchange = error ? undefined : data;
  const back = (
    <Link href={address.size ? `/record?${address}` : "/record"} className="btn btn-sm">
      <ArrowLeft aria-hidden className="size-4" />
      {t("back")}
    </Link>
  );
  return (
    <Page
      title={exchange ? names.title(exchange) : t("origin.unknown")}
      hint={exchange && moment(exchange.began)}
      actions={back}
    >
      <RecordTrouble error={error} />
      {!error && !data && <Loading />}
      {exchange && (
        <div className="grid items-start gap-5 lg:grid-cols-[minmax(0,1fr)_18rem]">
          <Card title={t("words.title")} hint={t("words.hint")}>
            <Suspense fallback={<Loading />}>
              <Transcript exchange={exchange} />
            </Suspense>
            {exchange.error && (
              <div className="rounded-field border-error/30 bg-error/5 border p-3">
                <p className="font-medium">{t("failure")}</p>
                <Diagnostic className="">{exchange.error}</Diagnostic>
              </div>
            )}
            {exchange.status === "stopped" && <p className="text-muted">{t("wasStopped")}</p>}
          </Card>
          <Facts exchange={exchange} />
        </div>
      )}
    </Page>
  );
}

function Facts({ exchange }: { exchange: Schemas["Exchange"] }) {
  const { t } = useTranslation("record");
  const { duration, money, number } = useFormats();
  const names = useNames();
  const { usd, ended, input_tokens: read, output_tokens: written } = exchange;
  const facts = [
    ["agent", names.agent(exchange.agent_name)],
    ["room", names.room(exchange.room_name, exchange.room)],
    ["cost", usd === null ? t("noCost") : money(usd)],
    ["tokens", read && t("tokens", { read: number(read), written: number(written ?? 0) })],
    ["took", ended && duration(Math.ceil(ended - exchange.began))],
    ["model", exchange.model],
    ["tools", exchange.tools.join(", ")],
    ["folder", exchange.folder],
    ["id", exchange.id],
  ] as const;
  return (
    <Card title={t("fact.title")} actions={<Outcome status={exchange.status} />}>
      <dl className="flex flex-col gap-3">
        {facts
          .filter(([, value]) => value)
          .map(([name, value]) => (
            <div key={name}>
              <dt className="text-muted text-xs">{t(`fact.${name}`)}</dt>
              <dd className="wrap-anywhere">{value}</dd>
            </div>
          ))}
      </dl>
    </Card>
  );
}
