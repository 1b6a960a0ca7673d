import { useTranslation } from "react-i18next";
import type { Schemas } from "../../api/client";
import { useJob } from "../../api/jobs";
import { Badge } from "../../ui/Badge";
import { Diagnostic } from "../../ui/Diagnostic";
import { useFormats } from "../../ui/format";
import { Card } from "../../ui/layout";
import { DeedButton } from "./DeedButton";
import { Progress, WhyNot } from "./parts";
import { useBridgeSetting } from "./queries";
import { bridgeState, TONES } from "./states";

export function BridgeCard({ status }: { status: Schemas["Status"] }) {
  const { t } = useTranslation("overview");
  const { moment } = useFormats();
  const setting = useBridgeSetting().data;
  const job = useJob("bridge");
  const state = bridgeState(status);
  const runner = setting?.runner === "none" && setting.is_kept ? "resting" : setting?.runner;
  return (
    <Card
      title={t("bridge.title")}
      actions={<Badge tone={TONES[state]}>{t(`bridge.state.${state}`)}</Badge>}
    >
      <div className="flex min-h-10 flex-col gap-1">
        {runner && <p>{t(`bridge.runner.${runner}`, { supervisor: setting?.supervisor })}</p>}
        {setting?.stops_at_logout && <p className="text-muted">{t("bridge.stopsAtLogout")}</p>}
        {status.running && status.started && (
          <p className="text-muted text-xs">
            {t("bridge.since", {
              version: status.version,
              pid: status.pid,
              since: moment(status.started),
            })}
          </p>
        )}
        {(state === "waiting" || state === "stopped") && <Diagnostic>{status.reason}</Diagnostic>}
        <Diagnostic>{status.state_error ?? ""}</Diagnostic>
      </div>
      <div className="mt-auto flex flex-wrap items-center gap-2">
        {status.running ? (
          <>
            <DeedButton deed="bridge.stop" short />
            <DeedButton deed="bridge.restart" short />
          </>
        ) : (
          <DeedButton deed="bridge.start" short primary />
        )}
        <WhyNot deed={status.running ? "bridge.restart" : "bridge.start"} quiet="bridge" />
      </div>
      <Progress job={job} />
    </Card>
  );
}
