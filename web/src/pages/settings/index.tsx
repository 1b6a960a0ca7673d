import { useTranslation } from "react-i18next";
import { Link, useRoute } from "wouter";
import { Loading, Page } from "../../ui/layout";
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

/** Draws the tabs that show the config. Unsaved edits last through a look at another tab. */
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
      <nav aria-label={t("common:pages.settings")} className="border-base-300 flex gap-5 border-b">
        {TABS.map((one) => (
          <Link
            key={one}
            href={`/settings/${one}`}
            aria-current={one === tab ? "page" : undefined}
            className={`-mb-px border-b-2 py-2 font-medium ${one === tab ? "border-primary" : "text-muted hover:text-base-content border-transparent"}`}
          >
            {t(`tabs.${one}`)}
          </Link>
        ))}
      </nav>
      {tab === "logs" ? <Logs /> : isPending ? <Loading /> : <Trouble error={error} />}
      {data && <Config settings={data} tab={tab} />}
    </Page>
  );
}
