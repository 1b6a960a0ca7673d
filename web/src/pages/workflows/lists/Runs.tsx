import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { History } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Link, useLocation, useSearchParams } from "wouter";
import { api, got, type Schemas } from "../../../api/client";
import { LIVE } from "../../../api/live";
import { useFormats } from "../../../ui/format";
import { Empty, Loading } from "../../../ui/layout";
import { BridgeTrouble, StateBadge } from "../parts";
import { runOf, runsOf } from "../paths";
import { useDesigns } from "../queries";
import { LIST, Tabs } from "./Tabs";

const AT_A_TIME = 50;

function Row({ run }: { run: Schemas["WorkflowRunSummary"] }) {
  const { t } = useTranslation("workflows");
  const { moment, duration, money, number } = useFormats();
  const began = Date.parse(run.started_at) / 1000;
  const facts = [
    moment(began),
    run.ended_at && duration(Date.parse(run.ended_at) / 1000 - began),
    run.cost_usd > 0 && money(run.cost_usd),
    run.tokens > 0 && t("run.tokenCount", { tokens: number(run.tokens) }),
    run.error && t("run.failedAt", { name: run.error.node_id }),
  ];
  return (
    <li>
      <Link
        href={runOf(run.run_id)}
        className="hover:bg-base-content/3 flex items-center gap-3 px-4 py-3"
      >
        <span className="min-w-0 grow wrap-anywhere">
          <span className="block font-semibold">{run.name}</span>
          <span className="text-muted text-xs">{facts.filter(Boolean).join(" · ")}</span>
        </span>
        <StateBadge state={run.status} />
      </Link>
    </li>
  );
}

export function Runs() {
  const { t } = useTranslation("workflows");
  const [, navigate] = useLocation();
  const workflow = useSearchParams()[0].get("workflow") ?? "";
  const [limit, setLimit] = useState(AT_A_TIME);
  const query = { workflow: workflow || undefined, limit };
  const { data: runs, error } = useQuery({
    queryKey: ["workflows", "runs", query],
    queryFn: () => got(api.GET("/api/workflows/runs", { params: { query } })),
    placeholderData: keepPreviousData,
    ...LIVE,
  });
  const names = new Set([...(useDesigns().data ?? []).map(({ name }) => name), workflow]);
  return (
    <Tabs
      current="runs"
      actions={
        <select
          aria-label={t("runs.filter")}
          className="select select-sm w-56"
          value={workflow}
          onChange={(event) => navigate(runsOf(event.target.value), { replace: true })}
        >
          <option value="">{t("runs.all")}</option>
          {[...names].filter(Boolean).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      }
    >
      <BridgeTrouble error={error} />
      {!error && !runs && <Loading />}
      {!error && runs?.length === 0 && (
        <Empty icon={History} title={t("runs.none")} hint={t("runs.noneHint")} />
      )}
      {!error && !!runs?.length && (
        <ul className={LIST}>
          {runs.map((run) => (
            <Row key={run.run_id} run={run} />
          ))}
        </ul>
      )}
      {!error && runs?.length === limit && (
        <button
          type="button"
          className="btn btn-sm self-center"
          onClick={() => setLimit(limit + AT_A_TIME)}
        >
          {t("runs.more")}
        </button>
      )}
    </Tabs>
  );
}
