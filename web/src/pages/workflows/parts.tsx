/** Small parts that the lists, the editor and a run share. */

import { type LucideIcon, PowerOff } from "lucide-react";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { Problem } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { Empty } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import type { Run, Step } from "./queries";

const TONES = {
  pending: "idle",
  running: "busy",
  waiting: "warn",
  awaiting_approval: "warn",
  done: "good",
  skipped: "idle",
  failed: "bad",
  rejected: "idle",
  cancelled: "idle",
} as const;

export function StateBadge({ state }: { state: Run["status"] | Step["status"] }) {
  const { t } = useTranslation("workflows");
  return <Badge tone={TONES[state]}>{t(`state.${state}`)}</Badge>;
}

interface IconButtonProps {
  icon: LucideIcon;
  label: string;
  onClick: () => void;
  disabled?: boolean;
}

export function IconButton({ icon: Icon, label, ...button }: IconButtonProps) {
  return (
    <button
      type="button"
      className="btn btn-ghost btn-square btn-sm"
      aria-label={label}
      title={label}
      {...button}
    >
      <Icon aria-hidden className="size-4" />
    </button>
  );
}

/** A strip above the canvas, for what the person must know before going on. */
export function Notice({ children }: { children: ReactNode }) {
  return (
    <div
      role="alert"
      className="border-warning/30 bg-warning/10 flex flex-wrap items-center gap-x-3 gap-y-2 border-b px-4 py-2"
    >
      {children}
    </div>
  );
}

/** Shows why the bridge did not answer a query. */
export function BridgeTrouble({ error }: { error: Error | null }) {
  const { t } = useTranslation("workflows");
  if (error instanceof Problem && error.code === "switched_off") {
    return <Empty icon={PowerOff} title={t("why.switchedOff")} hint={t("why.switchOn")} />;
  }
  return <Trouble error={error} />;
}

/** Lists a schedule's times as its own zone's clocks show them. */
export function NextTimes({ times }: { times: string[] }) {
  const { i18n } = useTranslation();
  const { format } = new Intl.DateTimeFormat(i18n.language, {
    weekday: "short",
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    timeZone: "UTC",
  });
  return (
    <ul className="tabular-nums">
      {times.map((time) => (
        <li key={time}>{format(new Date(`${time.slice(0, 19)}Z`))}</li>
      ))}
    </ul>
  );
}
