import { useTranslation } from "react-i18next";
import type { Schemas } from "../../api/client";

interface Props {
  stakes: Schemas["Stakes"];
  /** What becomes of the turns. */
  fate: "end" | "wait" | "carryOn";
}

/** Names the turns that a deed would touch, if there are any. */
export function Stakes({ stakes: { turns, has_unnamed }, fate }: Props) {
  const { t } = useTranslation("overview");
  if (!turns.length && !has_unnamed) return null;
  return (
    <div
      role="status"
      className="rounded-box border-warning/30 bg-warning/5 flex min-h-0 flex-col gap-2 border p-3"
    >
      {turns.length > 0 && (
        <>
          <p className="font-medium">{t(`stakes.${fate}`, { count: turns.length })}</p>
          <ul
            tabIndex={0}
            aria-label={t("stakes.list")}
            className="flex max-h-48 flex-col gap-1 overflow-auto"
          >
            {turns.map((turn) => (
              <li key={turn.id} className="wrap-anywhere">
                <span className="font-medium">{turn.agent || t("stakes.anAgent")}</span>
                <span className="text-muted ms-2">{turn.goal}</span>
              </li>
            ))}
          </ul>
        </>
      )}
      {has_unnamed && <p>{t("stakes.unnamed")}</p>}
    </div>
  );
}
