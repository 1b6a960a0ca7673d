import { CircleAlert, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { Problem } from "../../api/client";
import { Diagnostic } from "../../ui/Diagnostic";
import { Trouble } from "../../ui/Trouble";

const LOOKS = {
  info: [Info, "border-info/30 bg-info/5", "text-info"],
  warn: [TriangleAlert, "border-warning/30 bg-warning/5", "text-warning"],
  bad: [CircleAlert, "border-error/30 bg-error/5", "text-error"],
} as const;

interface Props {
  tone: keyof typeof LOOKS;
  title: string;
  /** A diagnostic, which is in English. */
  detail?: string;
  children?: ReactNode;
}

export function Notice({ tone, title, detail, children }: Props) {
  const [Icon, box, colour] = LOOKS[tone];
  return (
    <div
      role={tone === "info" ? "status" : "alert"}
      className={`rounded-box flex gap-3 border p-3 ${box}`}
    >
      <Icon aria-hidden className={`mt-0.5 size-4 shrink-0 ${colour}`} />
      <div className="flex min-w-0 flex-col items-start gap-1.5 wrap-anywhere">
        <p className="font-medium">{title}</p>
        {detail && <Diagnostic className="">{detail}</Diagnostic>}
        {children}
      </div>
    </div>
  );
}

/** Shows why a change was not made. */
export function Refused({ error }: { error: Error | null }) {
  const { t } = useTranslation("settings");
  const code = error instanceof Problem && error.code;
  if (code === "config_changed" || code === "folder_name" || code === "trial") {
    return <Notice tone="warn" title={t(`refused.${code}`)} />;
  }
  return <Trouble error={error} />;
}
