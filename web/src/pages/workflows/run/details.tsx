/** The column beside a run's canvas: the whole run, or its selected step. */

import { useQuery } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useTranslation } from "react-i18next";
import { api, got } from "../../../api/client";
import { Diagnostic } from "../../../ui/Diagnostic";
import { useFormats } from "../../../ui/format";
import { Markdown } from "../../../ui/Markdown";
import { KindIcon } from "../canvas/kinds";
import { type DesignNode, kindOf } from "../design/document";
import { IconButton, StateBadge } from "../parts";
import { type Run, type Step, useChoices } from "../queries";
import type { RunActions } from "./useRunActions";

type Fact = [label: string, value: string | false | null | undefined];
const LONGEST_MARKDOWN = 50_000;

function Facts({ of, more }: { of: Run | Step; more: Fact[] }) {
  const { t } = useTranslation("workflows");
  const { moment, duration, money, number } = useFormats();
  const began = Date.parse(of.started_at ?? "") / 1000;
  const facts: Fact[] = [
    [t("run.started"), of.started_at && moment(began)],
    [
      t("run.took"),
      of.started_at && of.ended_at && duration(Date.parse(of.ended_at) / 1000 - began),
    ],
    [t("run.cost"), of.cost_usd > 0 && money(of.cost_usd)],
    [t("run.tokens"), of.tokens > 0 && number(of.tokens)],
    ...more,
  ];
  return (
    <dl className="grid grid-cols-[auto_1fr] gap-x-4 gap-y-1 empty:hidden">
      {facts
        .filter(([, value]) => value)
        .map(([label, value]) => (
          <div key={label} className="contents">
            <dt className="text-muted">{label}</dt>
            <dd className="wrap-anywhere whitespace-pre-line">{value}</dd>
          </div>
        ))}
    </dl>
  );
}

function Deliveries({ steps }: { steps: Step[] }) {
  const { t } = useTranslation("workflows");
  return steps
    .flatMap((step) => step.deliveries)
    .filter(({ target }) => target !== "room")
    .map(({ target, ok, detail }, index) => {
      const whenKnown = ok ? "run.sent" : "run.notSent";
      const whenUnknown = detail === "sending" ? "run.sending" : "run.maybeSent";
      return (
        <p key={index} className={`wrap-anywhere ${ok === false ? "text-error" : ""}`}>
          {t(ok === null ? whenUnknown : whenKnown, { target })}{" "}
          {!ok && detail !== "sending" && <span lang="en">{detail}</span>}
        </p>
      );
    });
}

export function Overview({ run, goTo }: { run: Run; goTo: (id: string) => void }) {
  const { t } = useTranslation("workflows");
  const agent = useChoices().data?.rooms.find(({ id }) => id === run.room)?.label;
  return (
    <>
      <h2 className="text-base font-semibold">{t("run.named", { id: run.run_id })}</h2>
      {run.ending && <Diagnostic className="">{run.ending}</Diagnostic>}
      <Facts of={run} more={[[t("start.room"), agent && t("roomOf", { agent })]]} />
      <Deliveries steps={run.steps} />
      <ul aria-label={t("run.steps")} className="-mx-2">
        {run.steps.map(({ id, status }) => (
          <li key={id}>
            <button
              type="button"
              className="rounded-field hover:bg-base-200 flex w-full cursor-pointer items-center justify-between gap-2 px-2 py-1.5"
              onClick={() => goTo(id)}
            >
              <span className="truncate">{id}</span>
              <StateBadge state={status} />
            </button>
          </li>
        ))}
      </ul>
    </>
  );
}

function Result({ run, step }: { run: string; step: Step }) {
  const { t } = useTranslation("workflows");
  const params = { path: { run }, query: { step: step.id } };
  const { data } = useQuery({
    queryKey: ["workflow-output", params, step.ended_at, step.excerpt],
    queryFn: () => got(api.GET("/api/workflows/runs/{run}/output", { params })),
  });
  const { text, is_json: isJson } = data ?? { text: step.excerpt };
  return (
    <div className="flex flex-col gap-1">
      <h3 className="font-medium">{t("run.result")}</h3>
      {isJson || text.length > LONGEST_MARKDOWN ? (
        <pre className="rounded-field bg-base-200 p-2 text-xs wrap-anywhere whitespace-pre-wrap">
          {text}
        </pre>
      ) : (
        <Markdown>{text}</Markdown>
      )}
    </div>
  );
}

interface StepProps {
  run: Run;
  step: Step;
  node: DesignNode;
  actions: RunActions;
  onClose: () => void;
}

export function StepDetails({ run, step, node, actions, onClose }: StepProps) {
  const { t } = useTranslation("workflows");
  const more: Fact[] = [
    [t("run.tries"), step.attempts > 1 && String(step.attempts)],
    [t("run.files"), step.files.join("\n")],
  ];
  return (
    <>
      <div className="flex items-center gap-2">
        <KindIcon kind={kindOf(node)} />
        <h2 className="grow truncate text-base font-semibold">{step.id}</h2>
        <StateBadge state={step.status} />
        <IconButton icon={X} label={t("inspector.close")} onClick={onClose} />
      </div>
      <Facts of={step} more={more} />
      <Deliveries steps={[step]} />
      <div className="flex flex-col items-start gap-1">
        <button
          type="button"
          className="btn btn-sm"
          disabled={!run.ended_at || actions.isDisabled}
          onClick={() => actions.retry(step.id)}
        >
          {t("run.retryFrom")}
        </button>
        <p className="text-muted text-xs">
          {t(run.ended_at ? "run.retryFromHint" : "why.notEnded")}
        </p>
      </div>
      {step.excerpt && <Result run={run.run_id} step={step} />}
    </>
  );
}
