import { useTranslation } from "react-i18next";
import type { Schemas } from "../../api/client";
import { useJob } from "../../api/jobs";
import { Badge } from "../../ui/Badge";
import { Diagnostic } from "../../ui/Diagnostic";
import { Loading } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import { DeedButton } from "./DeedButton";
import { Progress, WhyNot } from "./parts";
import { useGateways } from "./queries";
import { TONES } from "./states";

function Gateway({ url, is_local, state, version, reason }: Schemas["Gateway"]) {
  const { t } = useTranslation("overview");
  const button = { gateway: url, disabled: !is_local, short: true };
  const isDown = state === "down" || state === "stopped";
  return (
    <li className="flex flex-col gap-2 py-3 first:pt-0 last:pb-0">
      <div className="flex items-start justify-between gap-3">
        <div className="min-w-0 wrap-anywhere">
          <p className="font-medium">{url}</p>
          {version && <p className="text-muted text-xs">{t("gateways.version", { version })}</p>}
          {state === "stopped" && <p className="text-muted text-xs">{t("gateways.leftDown")}</p>}
        </div>
        <Badge tone={TONES[state]}>{t(`gateways.state.${state}`)}</Badge>
      </div>
      <Diagnostic>{reason}</Diagnostic>
      <div className="flex flex-wrap items-center gap-2">
        {isDown ? (
          <DeedButton deed="gateway.start" primary {...button} />
        ) : (
          <>
            <DeedButton deed="gateway.stop" {...button} />
            <DeedButton deed="gateway.restart" {...button} />
          </>
        )}
        {is_local ? (
          <WhyNot deed="gateway.start" quiet="gateway" />
        ) : (
          <p className="text-muted text-xs">{t("why.remote")}</p>
        )}
      </div>
    </li>
  );
}

/** Each gateway with its buttons, and why any agent has none. */
export function Gateways() {
  const { t } = useTranslation("overview");
  const { data, error } = useGateways();
  const job = useJob("gateway");
  if (error) return <Trouble error={error} />;
  if (!data) return <Loading />;
  return (
    <>
      {data.gateways.length ? (
        <ul className="divide-base-300 divide-y">
          {data.gateways.map((gateway) => (
            <Gateway key={gateway.url} {...gateway} />
          ))}
        </ul>
      ) : (
        <p className="text-muted">{t("gateways.none")}</p>
      )}
      {data.troubles.length > 0 && (
        <details open={data.gateways.length > 0}>
          <summary className="text-muted w-fit cursor-pointer text-xs">{t("gateways.why")}</summary>
          {data.troubles.map((trouble) => (
            <Diagnostic key={trouble}>{trouble}</Diagnostic>
          ))}
        </details>
      )}
      <Progress job={job} />
    </>
  );
}
