import { useQuery } from "@tanstack/react-query";
import { use } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { api, got } from "../../../api/client";
import { textOf, wordOf } from "../design/document";
import { NextTimes } from "../parts";
import { SCHEDULES } from "../paths";
import { useChoices, useSchedules } from "../queries";
import { OneOf, Picker, plainly } from "./controls";
import { SubjectContext } from "./Field";
import type { FormProps } from "./forms";

const USUAL = {
  hourly: "0 * * * *",
  daily: "0 9 * * *",
  weekdays: "0 9 * * 1-5",
  weekly: "0 9 * * 1",
  monthly: "0 9 1 * *",
};

function Preview({ schedule, timezone }: { schedule: string; timezone: string }) {
  const { t } = useTranslation("workflows");
  const query = { schedule, timezone };
  const { data: times } = useQuery({
    queryKey: ["workflow-times", query],
    queryFn: () => got(api.GET("/api/workflows/times", { params: { query } })),
    enabled: schedule !== "" && timezone !== "",
  });
  if (!times) return null;
  return (
    <div className="text-xs">
      <p className="font-medium">{t("schedules.next", { zone: timezone })}</p>
      <NextTimes times={times} />
    </div>
  );
}

/** Says whether the saved design's schedule is on, since saving never turns it on. */
function Standing({ name, version }: { name: string; version: string }) {
  const { t } = useTranslation("workflows");
  const { data, isError } = useSchedules(version);
  if (!data || isError) return null;
  const schedule = data.find((one) => one.name === name);
  const whenOn = schedule?.outdated ? "schedules.outdated" : "schedules.isOn";
  return (
    <p className="rounded-field bg-base-200 p-3 text-xs">
      {t(schedule?.on ? whenOn : "schedules.isOff")}{" "}
      <Link href={SCHEDULES} className="link">
        {t("tab.schedules")}
      </Link>
    </p>
  );
}

export function TriggerForm({ draft, node }: FormProps) {
  const { t } = useTranslation("workflows");
  const usualZone = useChoices().data?.timezone;
  const { marks } = use(SubjectContext);
  const isScheduled = wordOf(node.trigger_mode) === "schedule";
  const presets = (Object.keys(USUAL) as (keyof typeof USUAL)[]).map((name) => ({
    id: USUAL[name],
    label: t(`every.${name}`),
  }));
  return (
    <>
      <OneOf name="trigger_mode" among={["manual", "schedule"]} />
      {(isScheduled || marks?.defects) && (
        <>
          <Picker
            name="schedule"
            unset={t("unset.schedule")}
            choices={presets}
            example={USUAL.weekdays}
            hint={t("hint.schedule")}
          />
          <Picker
            name="timezone"
            unset={usualZone ? t("unset.zoneNamed", { zone: usualZone }) : t("unset.zone")}
            choices={Intl.supportedValuesOf("timeZone").map(plainly)}
          />
          <Preview
            schedule={textOf(node.schedule)}
            timezone={textOf(node.timezone).trim() || (usualZone ?? "")}
          />
          <OneOf name="missed" among={["once", "skip"]} usual="once" />
          <Standing name={draft.name} version={draft.version} />
        </>
      )}
    </>
  );
}
