import type { LucideIcon } from "lucide-react";
import { type ReactNode, useId } from "react";
import { useTranslation } from "react-i18next";

interface Titled {
  title: string;
  hint?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

/** A page's heading and column. One that holds a frame takes the whole window. */
export function Page({ title, hint, actions, children }: Titled) {
  return (
    <div className="mx-auto flex w-full max-w-5xl flex-col gap-5 p-4 has-[iframe]:max-w-none md:p-8">
      <div className="flex flex-wrap items-end justify-between gap-3">
        <div className="min-w-0">
          <h1 className="text-2xl font-semibold tracking-tight wrap-anywhere">{title}</h1>
          {hint && <p className="text-muted mt-1 wrap-anywhere">{hint}</p>}
        </div>
        {actions && <div className="flex flex-wrap items-center gap-2">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

export function Card({ title, hint, actions, children }: Titled) {
  const id = useId();
  return (
    <section
      aria-labelledby={id}
      className="rounded-box border-base-300 bg-base-100 flex min-w-0 flex-col gap-4 border p-4 md:p-5"
    >
      <div className="flex flex-wrap items-start justify-between gap-3">
        <div className="min-w-0">
          <h2 id={id} className="text-base font-semibold wrap-anywhere">
            {title}
          </h2>
          {hint && <p className="text-muted mt-0.5 wrap-anywhere">{hint}</p>}
        </div>
        {actions && <div className="flex flex-wrap items-center gap-2">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

/** Says that there is nothing here yet, and how something comes to be. */
export function Empty({ icon: Icon, title, hint, children }: Titled & { icon: LucideIcon }) {
  return (
    <div className="rounded-box border-base-300 flex flex-col items-center gap-2 border border-dashed px-6 py-12 text-center">
      <Icon aria-hidden className="text-muted size-8" strokeWidth={1.5} />
      <p className="text-base font-medium">{title}</p>
      {hint && <p className="text-muted max-w-md">{hint}</p>}
      {children}
    </div>
  );
}

export function Loading() {
  const { t } = useTranslation();
  return (
    <p role="status" className="text-muted flex items-center justify-center gap-2 p-8">
      <span aria-hidden className="loading loading-spinner loading-xs" />
      {t("loading")}
    </p>
  );
}
