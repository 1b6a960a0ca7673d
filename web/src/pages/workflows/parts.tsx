/** Small parts that the lists, the editor and a run share. */

import { ArrowLeft, type LucideIcon, PowerOff } from "lucide-react";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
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

interface StageProps {
  back: { href: string; label: string };
  title: string;
  state: ReactNode;
  actions: ReactNode;
  notices: ReactNode;
  aside: ReactNode;
  asideLabel: string;
  children: ReactNode;
}

/** Fills the window with a canvas and a column beside it. In a narrow one, that goes below. */
export function Stage({ back, title, state, actions, notices, ...body }: StageProps) {
  return (
    <div className="flex flex-col lg:h-[calc(100dvh-3.5rem)]">
      <div className="border-base-300 bg-base-100 flex flex-wrap items-center gap-2 border-b px-3 py-2">
        <Link href={back.href} aria-label={back.label} className="btn btn-ghost btn-square btn-sm">
          <ArrowLeft aria-hidden className="size-4" />
        </Link>
        <h1 className="max-w-48 truncate text-base font-semibold lg:max-w-72">{title}</h1>
        <div role="status" className="flex flex-wrap items-center gap-2">
          {state}
        </div>
        <div className="ms-auto flex flex-wrap items-center justify-end gap-2">{actions}</div>
      </div>
      {notices}
      <div className="flex min-h-0 grow flex-col lg:flex-row">
        <div className="flex h-[60dvh] min-w-0 flex-col lg:h-auto lg:grow">{body.children}</div>
        <section
          aria-label={body.asideLabel}
          tabIndex={0}
          className="border-base-300 bg-base-100 relative flex shrink-0 flex-col gap-4 border-t p-4 -outline-offset-2 *:shrink-0 lg:w-88 lg:overflow-y-auto lg:border-s lg:border-t-0"
        >
          {body.aside}
        </section>
      </div>
    </div>
  );
}
