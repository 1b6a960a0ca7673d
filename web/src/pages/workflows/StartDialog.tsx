import { useMutation } from "@tanstack/react-query";
import { useId, useState } from "react";
import { useTranslation } from "react-i18next";
import { useLocation } from "wouter";
import { api, got, type Schemas } from "../../api/client";
import { Dialog } from "../../ui/Dialog";
import { Trouble } from "../../ui/Trouble";
import { NextTimes } from "./parts";
import { runOf } from "./paths";
import { refreshAll, useChoices } from "./queries";

interface Props {
  name: string;
  version: string;
  /** If given, the dialog turns this on, and starts no run. */
  schedule?: Schemas["WorkflowSchedule"];
  onClose: () => void;
}

/** Asks for a run's input and room. */
export function StartDialog({ name, schedule, onClose, ...given }: Props) {
  const { t } = useTranslation("workflows");
  const [, navigate] = useLocation();
  const form = useId();
  const [version] = useState(given.version); // A change while this is open has not been seen.
  const [input, setInput] = useState(schedule?.input ?? "");
  const [chosen, setChosen] = useState(schedule?.room);
  const rooms = useChoices().data?.rooms;
  const room = (rooms?.find(({ id }) => id === chosen) ?? rooms?.[0])?.id;
  const start = useMutation({
    async mutationFn() {
      const body = { workflow: name, version, input, room };
      if (schedule) {
        await got(api.POST("/api/workflows/schedules", { body }));
        await refreshAll();
        onClose();
      } else {
        navigate(runOf((await got(api.POST("/api/workflows/runs", { body }))).run_id));
      }
    },
  });
  return (
    <Dialog
      title={t(schedule ? "start.scheduleTitle" : "start.title", { name })}
      onClose={onClose}
      actions={
        <button form={form} className="btn btn-primary btn-sm" disabled={!room || start.isPending}>
          {t(schedule ? "schedules.turnOn" : "action.run")}
        </button>
      }
    >
      <form
        id={form}
        className="flex flex-col gap-3"
        onSubmit={(event) => {
          event.preventDefault();
          start.mutate();
        }}
      >
        <label className="flex flex-col gap-1 font-medium">
          {t("start.input")}
          <textarea
            rows={4}
            className="textarea w-full font-normal"
            placeholder={t("start.inputHint")}
            value={input}
            onChange={(event) => setInput(event.target.value)}
          />
        </label>
        <label className="flex flex-col gap-1 font-medium">
          {t("start.room")}
          <select
            className="select w-full font-normal"
            value={room}
            onChange={(event) => setChosen(event.target.value)}
          >
            {rooms?.map(({ id, label }) => (
              <option key={id} value={id}>
                {t("roomOf", { agent: label })}
              </option>
            ))}
          </select>
        </label>
        {rooms?.length === 0 && <p className="text-warning">{t("why.noRoom")}</p>}
        {schedule && <p className="text-muted">{t("start.pinned")}</p>}
        {schedule && !schedule.outdated && (
          <div>
            <p className="font-medium">{t("schedules.next", { zone: schedule.timezone })}</p>
            <NextTimes times={schedule.next} />
          </div>
        )}
        {!!schedule?.saved_targets.length && (
          <p className="wrap-anywhere">
            {t("start.sendsTo", { targets: schedule.saved_targets.join(", ") })}
          </p>
        )}
        <Trouble error={start.error} />
      </form>
    </Dialog>
  );
}
