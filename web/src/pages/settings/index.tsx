import { useTranslation } from "react-i18next";
import { useRoute } from "wouter";
import { Loading, Page } from "../../ui/layout";
import { TabLinks } from "../../ui/TabLinks";
import { Trouble } from "../../ui/Trouble";
import { Agents } from "./Agents";
import type { Settings } from "./edits";
import { General } from "./General";
import { Logs } from "./Logs";
import { Notice } from "./Notice";
import { useSettings } from "./queries";
import { UptakeNotice } from "./Uptake";
import { useForm } from "./useForm";
import { Workspace } from "./Workspace";

const TABS = ["general", "agents", "workspace", "logs"] as const;
type Tab = (typeof TABS)[number];

/** Draws the tabs that show the config. */
function Config({ settings, tab }: { settings: Settings; tab: Tab }) {
  const { t } = useTranslation("settings");
  const form = useForm(settings, null, settings.values, settings.defaults);
  const { file, unreadable } = settings;
  if (tab === "logs") return null;
  if (unreadable) {
    return (
      <Notice tone="bad" title={t("unreadable")} detail={unreadable}>
        <p>{t("unreadableHint", { file })}</p>
      </Notice>
    );
  }
  return (
    <>
      {settings.read_only && <Notice tone="warn" title={t("readOnly")} />}
      <UptakeNotice />
      {tab !== "agents" && settings.mistakes.some((one) => one.agent !== null) && (
        <Notice tone="bad" title={t("wrongAgent")} />
      )}
      {tab === "general" && <General form={form} />}
      {tab === "agents" && <Agents settings={settings} />}
      {tab === "workspace" && <Workspace settings={settings} />}
      <p className="text-muted text-xs wrap-anywhere">
        {t(settings.exists ? "keptIn" : "noFile", { file })}
      </p>
    </>
  );
}

export default function SettingsPage() {
  const { t } = useTranslation(["settings", "common"]);
  const named = useRoute("/settings/:tab")[1]?.tab;
  const tab = TABS.find((one) => one === named) ?? "general";
  const { data, error, isPending } = useSettings();
  return (
    <Page title={t("common:pages.settings")} hint={t("hint")}>
      <TabLinks
        label={t("common:pages.settings")}
        tabs={TABS.map((one) => ({
          href: `/settings/${one}`,
          words: t(`tabs.${one}`),
          isCurrent: one === tab,
        }))}
      />
      {tab === "logs" ? <Logs /> : isPending ? <Loading /> : <Trouble error={error} />}
      {data && <Config settings={data} tab={tab} />}
    </Page>
  );
}
