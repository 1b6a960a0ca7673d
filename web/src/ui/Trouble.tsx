import { CircleAlert, Unplug } from "lucide-react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { Problem } from "../api/client";
import { Empty } from "./layout";

const KNOWN = ["no_panel", "busy", "too_large", "trial"] as const;

/** Shows a query's or a mutation's error, if there is one. */
export function Trouble({ error }: { error: Error | null }) {
  const { t } = useTranslation();
  if (!error) return null;
  const { code, fix } = error instanceof Problem ? error : { code: "", fix: "" };
  if (code === "no_bridge") {
    return (
      <Empty icon={Unplug} title={t("problem.no_bridge")} hint={t("problem.no_bridge_hint")}>
        <Link href="/" className="btn btn-sm mt-2">
          {t("pages.overview")}
        </Link>
      </Empty>
    );
  }
  const known = KNOWN.find((one) => one === code);
  return (
    <div role="alert" className="rounded-box border-error/30 bg-error/5 flex gap-3 border p-3">
      <CircleAlert aria-hidden className="text-error mt-0.5 size-4 shrink-0" />
      <div className="min-w-0 wrap-anywhere">
        <p className="font-medium">{t(`problem.${known ?? "other"}`)}</p>
        {!known && (
          <p lang="en" className="whitespace-pre-line">
            {error.message} {fix}
          </p>
        )}
      </div>
    </div>
  );
}
