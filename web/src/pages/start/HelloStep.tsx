import { CircleCheck } from "lucide-react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { useStatus } from "../../api/live";
import { Diagnostic } from "../../ui/Diagnostic";

export function HelloStep() {
  const { t } = useTranslation("start");
  const status = useStatus().data;
  const main = status?.agents[0];
  if (status?.state !== "ok") {
    return (
      <>
        <p role="status">{t("hello.notYet")}</p>
        <Diagnostic>{status?.reason ?? ""}</Diagnostic>
      </>
    );
  }
  return (
    <>
      <p role="status" className="flex gap-2 wrap-anywhere">
        <CircleCheck aria-hidden className="text-success mt-0.5 size-4 shrink-0" />
        {t("hello.ready", { agent: main?.name_in_chips || main?.name, url: status.chips_url })}
      </p>
      <Link href="/" className="btn btn-sm self-start">
        {t("hello.overview")}
      </Link>
    </>
  );
}
