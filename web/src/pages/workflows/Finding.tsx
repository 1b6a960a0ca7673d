import { useTranslation } from "react-i18next";
import { type Fields, textOf } from "./design/document";
import type { FieldName } from "./inspector/Field";
import type { Defect } from "./queries";

const REQUIRED = ["prompt", "expression", "question", "schedule"] as const;

interface Props {
  finding: Defect;
  /** The node or the design that it is about. */
  within: Fields | undefined;
  isWarning?: boolean;
  /** If set, it stands at its field, and need not name it. */
  isAtField?: boolean;
}

/** Words a defect or a warning. Those that every new design meets are in the page's language. */
export function Finding({ finding: { field, msg }, within, isWarning, isAtField }: Props) {
  const { t, i18n } = useTranslation("workflows");
  const missing = REQUIRED.find((name) => name === field && !textOf(within?.[name]).trim());
  const colour = isWarning ? "text-warning" : "text-error";
  if (missing) return <span className={colour}>{t(`missing.${missing}`)}</span>;
  if (msg.startsWith("There is no step."))
    return <span className={colour}>{t("missing.step")}</span>;
  const hasLabel = i18n.exists(`field.${field}`, { ns: "workflows" });
  const label = hasLabel ? t(`field.${field as FieldName}`) : field;
  return (
    <span className={colour}>
      {label && !isAtField && <span className="font-semibold">{`${label}: `}</span>}
      <span lang="en">{msg}</span>
    </span>
  );
}
