import { Check, ChevronRight, CircleDashed, X } from "lucide-react";
import { useTranslation } from "react-i18next";
import type { Schemas } from "../../api/client";

const MARKS = {
  done: [Check, "text-success"],
  failed: [X, "text-error"],
  unfinished: [CircleDashed, "text-muted"],
  running: [CircleDashed, "text-info"],
} as const;
const SIDES = ["given", "returned"] as const;

/** One call of a tool, which opens to what it was given and what it returned. */
export function Step({ step, isGoing }: { step: Schemas["StepPart"]; isGoing: boolean }) {
  const { t } = useTranslation("record");
  const status = isGoing && step.status === "unfinished" ? "running" : step.status;
  const [Mark, colour] = MARKS[status];
  return (
    <details className="group rounded-field bg-base-200">
      <summary className="rounded-field flex cursor-pointer items-center gap-2 px-3 py-2 [&::-webkit-details-marker]:hidden">
        <Mark role="img" aria-label={t(`step.${status}`)} className={`size-4 shrink-0 ${colour}`} />
        <span className="max-w-1/2 shrink-0 truncate font-medium">{step.tool}</span>
        <code className="text-muted min-w-0 grow truncate text-xs">{step.preview}</code>
        <ChevronRight aria-hidden className="text-muted size-4 shrink-0 group-open:rotate-90" />
      </summary>
      <dl className="border-base-300 flex flex-col gap-2 border-t p-3 text-xs">
        {SIDES.map((side) => (
          <div key={side}>
            <dt className="text-muted">{t(`step.${side}`)}</dt>
            <dd className="font-mono leading-relaxed wrap-anywhere whitespace-pre-wrap">
              {step[side] || t("step.nothing")}
            </dd>
          </div>
        ))}
      </dl>
    </details>
  );
}
