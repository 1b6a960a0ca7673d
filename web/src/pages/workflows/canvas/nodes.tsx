/** How a step and a note are drawn. */

import { Handle, type NodeProps } from "@xyflow/react";
import type { TFunction } from "i18next";
import { memo } from "react";
import { useTranslation } from "react-i18next";
import { useFormats } from "../../../ui/format";
import { type DesignNode, kindOf, textOf, wordOf } from "../design/document";
import { Finding } from "../Finding";
import { StateBadge } from "../parts";
import type { Step } from "../queries";
import { type CanvasNode, ELSE, portsOf } from "./elements";
import { KindIcon } from "./kinds";

type Props = NodeProps<CanvasNode>;
const MOST_SHOWN = 200;

/** Says in a line what a step does. */
function gist(node: DesignNode, t: TFunction<"workflows">) {
  switch (kindOf(node)) {
    case "trigger":
      return wordOf(node.trigger_mode) === "schedule"
        ? t("canvas.scheduled", { schedule: textOf(node.schedule) })
        : t("option.manual");
    case "output": {
      const target = textOf(node.send_to) || (textOf(node.deliver) && textOf(node.target));
      return target ? t("canvas.sendsTo", { target }) : t("canvas.posts");
    }
    default:
      return textOf(node.prompt ?? node.expression ?? node.question).slice(0, MOST_SHOWN);
  }
}

function Spent({ step }: { step: Step }) {
  const { t } = useTranslation("workflows");
  const { money, number } = useFormats();
  const tokens = t("run.tokenCount", { tokens: number(step.tokens) });
  return (
    <p className="text-muted mt-auto text-[11px] leading-none tabular-nums">
      {step.cost_usd > 0 ? `${money(step.cost_usd)} · ${tokens}` : tokens}
    </p>
  );
}

function StepNode({ data: { node, defects, warnings, step }, isConnectable }: Props) {
  const { t } = useTranslation("workflows");
  const kind = kindOf(node);
  const finding = defects?.[0] ?? warnings?.[0];
  const hasSpent = step !== undefined && step.tokens > 0;
  return (
    <div className="step-card" data-state={step?.status ?? (defects ? "defect" : undefined)}>
      <div className="flex items-center gap-2">
        <KindIcon kind={kind} />
        <span className="grow truncate font-semibold">{node.id}</span>
        {step ? (
          <StateBadge state={step.status} />
        ) : (
          <span className="text-muted shrink-0 text-xs">{t(`kind.${kind ?? "unknown"}`)}</span>
        )}
      </div>
      <p className={`text-xs wrap-anywhere ${hasSpent ? "line-clamp-1" : "line-clamp-2"}`}>
        {finding ? (
          <Finding finding={finding} within={node} isWarning={!defects} />
        ) : (
          <span className={step?.excerpt ? "" : "text-muted"}>
            {step?.excerpt || gist(node, t)}
          </span>
        )}
      </p>
      {hasSpent && <Spent step={step} />}
      {portsOf(node).map(({ id, type, position, x, width = 0 }) => (
        <Handle
          key={id ?? type}
          {...{ id, type, position, isConnectable }}
          style={{ left: x + width / 2 }}
        >
          {kind === "condition" && type === "source" && (
            <span className="port-name">{t(id === ELSE ? "option.false" : "option.true")}</span>
          )}
        </Handle>
      ))}
    </div>
  );
}

function NoteNode({ data: { node, defects } }: Props) {
  const { t } = useTranslation("workflows");
  return (
    <div className="note-card" data-colour={wordOf(node.color)} title={textOf(node.text)}>
      <p className="line-clamp-4 text-xs wrap-anywhere whitespace-pre-line">
        {defects?.[0] ? (
          <Finding finding={defects[0]} within={node} />
        ) : (
          textOf(node.text) || t("canvas.emptyNote")
        )}
      </p>
    </div>
  );
}

/** Spares every other node from being drawn again as one is typed in or moved. */
function looksTheSame({ data: before }: Props, { data: after }: Props) {
  return (["node", "defects", "warnings", "step"] as const).every((it) => before[it] === after[it]);
}

export const NODE_TYPES = {
  step: memo(StepNode, looksTheSame),
  note: memo(NoteNode, looksTheSame),
};
