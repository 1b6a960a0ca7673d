import { ArrowLeft } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Link } from "wouter";

const ASIDE = "workflow-aside";

/** Takes the keyboard to the column beside the canvas, past all the nodes between. */
export function focusAside() {
  document.getElementById(ASIDE)?.focus();
}

interface StageProps {
  back: { href: string; label: string };
  title: string;
  state: ReactNode;
  actions: ReactNode;
  notices: ReactNode;
  aside: ReactNode;
  asideLabel: string;
  /** What the column shows. It scrolls to its top for another. */
  subject: unknown;
  /** Why a button is disabled. */
  reason?: ReactNode;
  children: ReactNode;
}

/** Fills the window with a canvas and a column beside it. In a narrow one, that goes below. */
export function Stage({
  back,
  title,
  state,
  actions,
  notices,
  subject,
  reason,
  ...body
}: StageProps) {
  useEffect(() => {
    document.getElementById(ASIDE)?.scrollTo({ top: 0 });
  }, [subject]);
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
        <div className="ms-auto flex flex-wrap items-center gap-2">{reason}</div>
        <div className="ms-auto flex flex-wrap items-center justify-end gap-2 sm:ms-0">
          {actions}
        </div>
      </div>
      {notices}
      <div className="flex min-h-0 grow flex-col lg:flex-row">
        <div className="flex h-[60dvh] min-w-0 flex-col lg:h-auto lg:grow">{body.children}</div>
        <section
          id={ASIDE}
          aria-label={body.asideLabel}
          tabIndex={0}
          className="border-base-300 bg-base-100 relative flex shrink-0 flex-col gap-4 border-t p-4 -outline-offset-2 *:shrink-0 **:aria-invalid:border-error lg:w-88 lg:overflow-y-auto lg:border-s lg:border-t-0"
        >
          {body.aside}
        </section>
      </div>
    </div>
  );
}
