import { type FormEvent, useId, useState } from "react";
import { useTranslation } from "react-i18next";
import { api, got, Problem, type Schemas } from "../../api/client";
import { useJob, useStartJob } from "../../api/jobs";
import { useRunningJob } from "../../api/live";
import { Trouble } from "../../ui/Trouble";
import { Progress, WhyNot } from "../overview/parts";
import { useBlock, useBridgeSetting, useStakes } from "../overview/queries";
import { Stakes } from "../overview/Stakes";

export function JoinStep() {
  const { t } = useTranslation(["start", "overview"]);
  const id = useId();
  const [typed, setTyped] = useState("");
  const [wantsService, setWantsService] = useState(true);
  const setting = useBridgeSetting().data;
  const stakes = useStakes("join").data;
  const isBlocked = !!useBlock("join");
  const noService = useBlock("keep");
  const isBusy = useRunningJob() !== null;
  const job = useJob("join");
  const join = useStartJob((body: Schemas["JoinOrder"]) =>
    got(api.POST("/api/start/join", { body })),
  );
  const code = join.error instanceof Problem && join.error.code;
  const isSpent = job?.exit_code === 0 && job.number === join.data?.number;
  const link = isSpent ? "" : typed;
  const keep = !noService && (wantsService || !!setting?.is_kept);
  const canSend = !!stakes && !!setting && !isBlocked && !isBusy && !join.isPending;

  function send(event: FormEvent) {
    event.preventDefault();
    if (canSend) join.mutate({ link, keep, accepted: stakes.marks });
  }

  return (
    <form className="flex flex-col gap-4" onSubmit={send}>
      {setting && setting.key !== "none" && <p>{t(`join.${setting.key}`)}</p>}
      <div className="flex flex-col gap-1.5">
        <label htmlFor={id} className="font-medium">
          {t("join.link")}
        </label>
        <input
          id={id}
          required
          autoComplete="off"
          spellCheck={false}
          aria-invalid={code === "not_a_link"}
          aria-describedby={`${id}-about`}
          className="input w-full font-mono [-webkit-text-security:disc]"
          value={link}
          onChange={(event) => {
            join.reset();
            setTyped(event.target.value);
          }}
        />
        <p id={`${id}-about`} className="text-muted text-xs">
          {t("join.secret")}
        </p>
        {code === "not_a_link" && (
          <p role="alert" className="text-error">
            {t("join.notALink")}
          </p>
        )}
      </div>
      <div className="flex flex-col gap-1.5">
        <label className="flex w-fit items-center gap-2">
          <input
            type="checkbox"
            className="checkbox checkbox-primary checkbox-sm rounded-md"
            checked={keep}
            disabled={!!noService || setting?.is_kept}
            onChange={(event) => setWantsService(event.target.checked)}
          />
          {t("join.keep")}
        </label>
        {noService && !isBlocked && (
          <p className="text-muted text-xs">{t(`overview:why.${noService.why}`)}</p>
        )}
        {setting?.is_kept && <p className="text-muted text-xs">{t("join.keptAlready")}</p>}
        {keep && setting?.other_config && (
          <p>{t("overview:confirm.displaces", { config: setting.other_config })}</p>
        )}
      </div>
      {stakes && <Stakes stakes={stakes} fate="end" />}
      {code === "unconfirmed" && <p role="alert">{t("overview:stakes.changed")}</p>}
      {code !== "not_a_link" && code !== "unconfirmed" && <Trouble error={join.error} />}
      <div className="flex flex-wrap items-center gap-3">
        <button type="submit" className="btn btn-primary btn-sm" disabled={!canSend}>
          {t("join.connect")}
        </button>
        <WhyNot deed="join" quiet="join" />
      </div>
      <Progress job={job} />
    </form>
  );
}
