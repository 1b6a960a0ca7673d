import { useTranslation } from "react-i18next";
import type { Schemas } from "../../api/client";
import { Badge } from "../../ui/Badge";

const TONES = {
  completed: "good",
  going: "busy",
  stopped: "warn",
  failed: "bad",
  unknown: "idle",
} as const;

export function Outcome({ status }: Pick<Schemas["Exchange"], "status">) {
  const { t } = useTranslation("record");
  return <Badge tone={TONES[status]}>{t(`status.${status}`)}</Badge>;
}
