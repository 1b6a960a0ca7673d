import { useTranslation } from "react-i18next";
import type { Schemas } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { Diagnostic } from "../../ui/Diagnostic";
import { useFormats } from "../../ui/format";
import { Card } from "../../ui/layout";
import { Figures } from "./parts";
import { useBridgeSetting } from "./queries";
import { chipsState, TONES } from "./states";

export function ChipsCard({ status }: { status: Schemas["Status"] }) {
  const { t } = useTranslation("overview");
  const { number } = useFormats();
  const state = chipsState(status, useBridgeSetting().data?.key);
  return (
    <Card
      title={t("chips.title")}
      actions={<Badge tone={TONES[state]}>{t(`chips.state.${state}`)}</Badge>}
    >
      <div className="flex min-h-10 flex-col gap-1">
        <p className="wrap-anywhere">{t(`chips.about.${state}`, { url: status.chips_url })}</p>
        {state === "reconnecting" && <Diagnostic>{status.reason}</Diagnostic>}
      </div>
      {!status.state_error && (
        <Figures>
          {[
            [t("chips.rooms"), number(status.rooms)],
            [t("chips.turns"), number(status.turns)],
            [t("chips.queued"), number(status.queued)],
            [t("chips.unsent"), number(status.unsent)],
          ]}
        </Figures>
      )}
    </Card>
  );
}
