import { useTranslation } from "react-i18next";
import { useJob } from "../../api/jobs";
import { Loading } from "../../ui/layout";
import { DeedButton } from "../overview/DeedButton";
import { Progress, WhyNot } from "../overview/parts";
import { useBlock, useBridgeSetting } from "../overview/queries";

export function KeepStep() {
  const { t } = useTranslation("overview");
  const setting = useBridgeSetting().data;
  const noService = useBlock("keep");
  // Joining goes on to this step, so its failure may be this step's.
  const [own, joining] = [useJob("bridge"), useJob("join")];
  const job = (joining?.number ?? -1) > (own?.number ?? -1) ? joining : own;
  if (!setting) return <Loading />;
  if (setting.key === "none") return <p>{t("why.not_joined")}</p>;
  const { runner, is_kept, supervisor } = setting;
  const isStopped = runner === "none";
  const needsService = runner !== "service" && !(isStopped && is_kept);
  return (
    <>
      <p>{t(`bridge.runner.${isStopped && is_kept ? "resting" : runner}`, { supervisor })}</p>
      {setting.stops_at_logout && <p>{t("bridge.stopsAtLogout")}</p>}
      {(needsService || isStopped) && (
        <div className="flex flex-wrap items-center gap-2">
          {needsService && <DeedButton deed="keep" primary />}
          {isStopped && <DeedButton deed="bridge.start" primary={is_kept || !!noService} />}
          {runner === "terminal" && <DeedButton deed="bridge.stop" />}
          <WhyNot deed={needsService ? "keep" : "bridge.start"} quiet="bridge" />
        </div>
      )}
      <Progress job={job} />
    </>
  );
}
