import { useTranslation } from "react-i18next";
import type { Schemas } from "../../api/client";

/** Words for what has no name of its own. */
export function useNames() {
  const { t } = useTranslation("record");
  return {
    agent: (name: string) => name || t("deletedAgent"),
    room: (name: string, id: string) => name || t("unnamedRoom", { id: id.slice(-4) }),
    title: ({ origin, asker, label }: Schemas["Exchange"]) =>
      origin === "message" && asker
        ? t("messageFrom", { asker })
        : [t(`origin.${origin}`), label].filter(Boolean).join(" · "),
  };
}
