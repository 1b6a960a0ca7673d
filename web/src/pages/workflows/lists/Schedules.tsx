import { useMutation } from "@tanstack/react-query";
import { CalendarClock } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { api, got, type Schemas } from "../../../api/client";
import { Badge } from "../../../ui/Badge";
import { Card, Empty, Loading } from "../../../ui/layout";
import { Trouble } from "../../../ui/Trouble";
import { BridgeTrouble, NextTimes } from "../parts";
import { editorOf } from "../paths";
import { refreshAll, useChoices, useDesigns, useSchedules } from "../queries";
import { StartDialog } from "../StartDialog";
import { Tabs } from "./Tabs";

interface Props {
  schedule: Schemas["WorkflowSchedule"];
  /** None if its file has been deleted by hand. */
  saved: Schemas["WorkflowSummary"] | undefined;
}

function Schedule({ schedule, saved }: Props) {
  const { t } = useTranslation("workflows");
  const [isTurningOn, setTurningOn] = useState(false);
  const { name, on, outdated } = schedule;
  const agent = useChoices().data?.rooms.find(({ id }) => id === schedule.room)?.label;
  const turnOff = useMutation({
    mutationFn: () =>
      got(api.DELETE("/api/workflows/schedules/{name}", { params: { path: { name } } })),
    onSuccess: refreshAll,
  });
  const facts = [
    [t("field.schedule"), <code key={name}>{schedule.schedule}</code>],
    [
      t("schedules.next", { zone: schedule.timezone }),
      <NextTimes key={name} times={schedule.next} />,
    ],
    [t("start.room"), agent && t("roomOf", { agent })],
    [t("field.send_to"), schedule.targets.join(", ")],
    [t("start.input"), schedule.input.slice(0, 300)],
  ] as const;
  return (
    <Card
      title={saved?.title || name}
      hint={<Badge tone={on ? "good" : "idle"}>{t(on ? "schedules.on" : "schedules.off")}</Badge>}
      actions={
        <>
          {saved && (
            <Link href={editorOf(name)} className="btn btn-ghost btn-sm">
              {t("action.edit")}
            </Link>
          )}
          {on && (
            <button
              type="button"
              className="btn btn-sm"
              disabled={turnOff.isPending}
              onClick={() => turnOff.mutate()}
            >
              {t("schedules.turnOff")}
            </button>
          )}
          {saved?.valid && (!on || outdated) && (
            <button
              type="button"
              className="btn btn-primary btn-sm"
              onClick={() => setTurningOn(true)}
            >
              {t(on ? "schedules.useSaved" : "schedules.turnOn")}
            </button>
          )}
        </>
      }
    >
      {outdated && <p className="text-warning">{t("schedules.outdated")}</p>}
      <Trouble error={turnOff.error} />
      <dl className="flex flex-wrap gap-x-10 gap-y-3">
        {facts
          .filter(([, value]) => value)
          .map(([label, value]) => (
            <div key={label} className="min-w-0 wrap-anywhere">
              <dt className="text-muted text-xs">{label}</dt>
              <dd>{value}</dd>
            </div>
          ))}
      </dl>
      {isTurningOn && saved && (
        <StartDialog
          name={name}
          version={saved.version}
          schedule={schedule}
          onClose={() => setTurningOn(false)}
        />
      )}
    </Card>
  );
}

export function Schedules() {
  const { t } = useTranslation("workflows");
  const designs = useDesigns().data ?? [];
  const { data: schedules, error } = useSchedules(designs.map(({ version }) => version).join());
  return (
    <Tabs current="schedules">
      <BridgeTrouble error={error} />
      {!error && !schedules && <Loading />}
      {!error && schedules?.length === 0 && (
        <Empty icon={CalendarClock} title={t("schedules.none")} hint={t("schedules.noneHint")} />
      )}
      {!error &&
        schedules?.map((schedule) => (
          <Schedule
            key={schedule.name}
            schedule={schedule}
            saved={designs.find(({ name }) => name === schedule.name)}
          />
        ))}
    </Tabs>
  );
}
