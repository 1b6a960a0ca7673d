import { Moon, Sun } from "lucide-react";
import { Suspense } from "react";
import { useTranslation } from "react-i18next";
import { useStatus } from "../api/live";
import { chooseLanguage } from "../languages";
import RunningChip from "../pages/processes/RunningChip";
import { Badge } from "../ui/Badge";
import logo from "./logo.svg";
import { chooseTheme, useTheme } from "./theme";

const PRODUCT = "chips-hermes";
const TONES = {
  ok: "good",
  starting: "busy",
  unreachable: "warn",
  stopped: "idle",
  trouble: "bad",
} as const;

function Connection() {
  const { t } = useTranslation();
  const { data, error } = useStatus();
  if (!data || error) return null;
  const state = data.state in TONES ? (data.state as keyof typeof TONES) : "trouble";
  return <Badge tone={TONES[state]}>{t(`connection.${state}`)}</Badge>;
}

export function Header({ isLive, isClosed }: { isLive: boolean; isClosed: boolean }) {
  const { t, i18n } = useTranslation();
  const isDark = useTheme() === "dark";
  const other = i18n.language === "zh" ? "en" : "zh";
  const ThemeIcon = isDark ? Sun : Moon;
  return (
    <header className="border-base-300 bg-base-100 sticky top-0 z-20 flex h-14 shrink-0 items-center gap-2 border-b px-3 md:px-5">
      <a href="#page" className="btn btn-primary btn-sm absolute not-focus:sr-only">
        {t("shell.skip")}
      </a>
      <img src={logo} alt="" className="size-7" />
      <span className="ms-0.5 text-base font-semibold tracking-tight max-sm:sr-only">
        {PRODUCT}
      </span>
      <div role="status" className="ms-auto flex items-center gap-2">
        {isLive && (
          <Suspense>
            <RunningChip />
          </Suspense>
        )}
        {isLive && <Connection />}
        {isClosed && <Badge tone="bad">{t("connection.closed")}</Badge>}
      </div>
      <button
        lang={other}
        disabled={isClosed} // The other language's words come from the panel.
        className="btn btn-ghost btn-sm px-2 font-medium"
        onClick={() => void chooseLanguage(other)}
      >
        {t("shell.otherLanguage")}
      </button>
      <button
        className="btn btn-ghost btn-square btn-sm"
        aria-label={t(isDark ? "shell.toLight" : "shell.toDark")}
        onClick={() => chooseTheme(isDark ? "light" : "dark")}
      >
        <ThemeIcon aria-hidden className="size-4" />
      </button>
    </header>
  );
}
