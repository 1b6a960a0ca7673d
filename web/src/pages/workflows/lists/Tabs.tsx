import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { Page } from "../../../ui/layout";
import { DESIGNS, RUNS, SCHEDULES } from "../paths";

const TABS = [
  ["designs", DESIGNS],
  ["runs", RUNS],
  ["schedules", SCHEDULES],
] as const;

export const LIST = "rounded-box border-base-300 bg-base-100 divide-base-300 divide-y border";

interface Props {
  current: (typeof TABS)[number][0];
  actions?: ReactNode;
  children: ReactNode;
}

/** The page around each of the three lists. */
export function Tabs({ current, actions, children }: Props) {
  const { t } = useTranslation("workflows");
  return (
    <Page title={t("title")} hint={t("about")}>
      <div className="flex min-h-10 flex-wrap items-center justify-between gap-3">
        <nav aria-label={t("tab.name")} className="tabs tabs-border">
          {TABS.map(([name, href]) => (
            <Link
              key={name}
              href={href}
              aria-current={name === current ? "page" : undefined}
              className={`tab font-medium ${name === current ? "tab-active" : "text-muted"}`}
            >
              {t(`tab.${name}`)}
            </Link>
          ))}
        </nav>
        <div className="flex flex-wrap items-center gap-2">{actions}</div>
      </div>
      {children}
    </Page>
  );
}
