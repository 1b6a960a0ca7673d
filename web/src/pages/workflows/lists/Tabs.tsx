import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { Page } from "../../../ui/layout";
import { TabLinks } from "../../../ui/TabLinks";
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
      <TabLinks
        label={t("tab.name")}
        tabs={TABS.map(([name, href]) => ({
          href,
          words: t(`tab.${name}`),
          isCurrent: name === current,
        }))}
        actions={actions}
      />
      {children}
    </Page>
  );
}
