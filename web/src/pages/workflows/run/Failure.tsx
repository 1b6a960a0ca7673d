import { useTranslation } from "react-i18next";
import type { Schemas } from "../../../api/client";
import { type Design, find, kindOf } from "../design/document";

interface Props {
  failure: Schemas["WorkflowFailure"];
  design: Design;
  goTo: (id: string) => void;
}

/** Says where a run failed, of what kind the failure is, and what may help. */
export function Failure({ failure, design, goTo }: Props) {
  const { t } = useTranslation("workflows");
  const node = find(design, failure.node_id);
  const wasUnanswered = failure.kind === "timed out" && node && kindOf(node) !== "agent";
  const kind = wasUnanswered ? "unanswered" : (failure.kind ?? "other");
  return (
    <div
      role="alert"
      className="rounded-box border-error/30 bg-error/5 flex flex-col gap-2 border p-3 wrap-anywhere"
    >
      <h2 className="text-error font-semibold">{t(`failure.${kind}.title`)}</h2>
      <p lang="en" className="text-xs">
        {failure.msg.slice(0, 2000)}
      </p>
      <p>{t(`failure.${kind}.hint`)}</p>
      <button
        type="button"
        className="link min-h-6 self-start text-start"
        onClick={() => goTo(failure.node_id)}
      >
        {t("run.failedAt", { name: failure.node_id })}
      </button>
    </div>
  );
}
