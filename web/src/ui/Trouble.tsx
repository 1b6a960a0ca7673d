import { CircleAlert, Unplug } from "lucide-react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { Problem } from "../api/client";
import { useIsAway } from "../api/live";
import { Diagnostic } from "./Diagnostic";
import { Empty } from "./layout";

const KNOWN = ["no_panel", "busy", "too_large", "trial"] as const;

/** Shows a query's or a mutation's error, if there is one. */
export function Trouble({ error }: { error: Error | null }) {
  const { t } = useTranslation();
  const isAway = useIsAway();
  if (!error) return null;
  const code = error instanceof Problem && error.code;
  if (code === "no_bridge") {
    return (
      <Empty icon={Unplug} title={t("problem.no_bridge")} hint={t("problem.no_bridge_hint")}>
        <Link href="/" className="btn btn-sm mt-2">
          {t("action.overview")}
        </Link>
      </Empty>
    );
  }
  // The top of the window says that once, and only a dialog covers it.
  const isSaid = isAway && code === "no_panel";
  return <Alert error={error} className={isSaid ? "not-in-[dialog]:hidden" : ""} />;
}

export function Alert({ error, className = "" }: { error: Error; className?: string }) {
  const { t } = useTranslation();
  const { code, fix } = error instanceof Problem ? error : { code: "", fix: "" };
  const known = KNOWN.find((one) => one === code);
  return (
    <div
      role="alert"
      className={`rounded-box border-error/30 bg-error/5 flex gap-3 border p-3 ${className}`}
    >
      <CircleAlert aria-hidden className="text-error mt-0.5 size-4 shrink-0" />
      <div className="min-w-0 wrap-anywhere">
        <p className="font-medium">{t(`problem.${known ?? "other"}`)}</p>
        {!known && (
          <Diagnostic className="whitespace-pre-line">{`${error.message} ${fix}`}</Diagnostic>
        )}
      </div>
    </div>
  );
}
