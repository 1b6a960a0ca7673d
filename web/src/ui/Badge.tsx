import type { ReactNode } from "react";

const TONES = {
  good: "text-success bg-success/10",
  busy: "text-info bg-info/10",
  warn: "text-warning bg-warning/10",
  bad: "text-error bg-error/10",
  idle: "text-muted bg-base-content/5",
};
export type Tone = keyof typeof TONES;

/** A state, as a word with a dot. */
export function Badge({ tone, children }: { tone: Tone; children: ReactNode }) {
  return (
    <span
      className={`inline-flex shrink-0 items-center gap-1.5 rounded-full px-2.5 py-0.5 text-xs font-medium whitespace-nowrap ${TONES[tone]}`}
    >
      <span aria-hidden className="size-1.5 rounded-full bg-current" />
      {children}
    </span>
  );
}
