import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartColumn } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { api, got, Problem, type Schemas } from "../../api/client";
import { LIVE } from "../../api/live";
import { useFormats } from "../../ui/format";
import { Card, Empty, Loading } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import { Bars } from "./Bars";
import { midnights } from "./days";
import { type Measure, stack } from "./stacks";
import { UsageTable } from "./UsageTable";

const MEASURES = ["turns", "usd"] as const;
const SPANS = [7, 14, 30];
const EXPECTED = ["no_bridge", "record_off"] as const;

/** Turns or cost by day, stacked by agent. */
export default function UsageChart() {
  const { t } = useTranslation("record");
  const [measure, setMeasure] = useState<Measure>("turns");
  const [span, setSpan] = useState(14);
  const { data, error } = useQuery({
    queryKey: ["record", "totals", span],
    async queryFn() {
      const query = { midnights: midnights(span) };
      const found = await got(api.GET("/api/record/totals", { params: { query } }));
      return { ...found, starts: query.midnights.slice(0, -1) };
    },
    placeholderData: keepPreviousData,
    ...LIVE,
  });
  const expected = EXPECTED.find((code) => error instanceof Problem && error.code === code);
  const actions = data && !error && (
    <>
      <div role="group" aria-label={t("chart.measure")} className="join">
        {MEASURES.map((one) => (
          <button
            key={one}
            type="button"
            aria-pressed={one === measure}
            className={`btn btn-sm join-item ${one === measure ? "btn-neutral" : ""}`}
            onClick={() => setMeasure(one)}
          >
            {t(`chart.${one}`)}
          </button>
        ))}
      </div>
      <select
        aria-label={t("chart.span")}
        className="select select-sm w-36"
        value={span}
        onChange={({ target }) => setSpan(Number(target.value))}
      >
        {SPANS.map((count) => (
          <option key={count} value={count}>
            {t("chart.days", { count })}
          </option>
        ))}
      </select>
    </>
  );
  return (
    <Card title={t("chart.title")} actions={actions}>
      {expected ? (
        <p className="text-muted">{t(`chart.${expected}`)}</p>
      ) : (
        <Trouble error={error} />
      )}
      {!error && (data ? <Usage {...data} measure={measure} /> : <Loading />)}
    </Card>
  );
}

type Props = Schemas["DayTotals"] & { starts: number[]; measure: Measure };

function Usage({ totals, agents, starts, measure }: Props) {
  const { t, i18n } = useTranslation("record");
  const { money, number } = useFormats();
  if (!totals.length) {
    return <Empty icon={ChartColumn} title={t("chart.empty")} hint={t("chart.emptyHint")} />;
  }
  const day = new Intl.DateTimeFormat(i18n.language, { month: "short", day: "numeric" });
  const drawn = {
    series: stack(totals, measure, starts.length).map((one) => ({
      ...one,
      name: one.agent === null ? t("chart.others") : agents[one.agent] || t("deletedAgent"),
    })),
    days: starts.map((at) => day.format(at * 1000)),
    label: t(`chart.${measure}ByDay`),
    write: measure === "usd" ? money : number,
  };
  return (
    <>
      <Bars key={starts.length} {...drawn} least={measure === "usd" ? 0.002 : 2} />
      <UsageTable {...drawn} />
    </>
  );
}
