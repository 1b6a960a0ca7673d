import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { Diagnostic } from "../../ui/Diagnostic";
import { DeedButton } from "./DeedButton";
import { WhyNot } from "./parts";

const LEVELS = {
  ok: [CircleCheck, "text-success"],
  warn: [TriangleAlert, "text-warning"],
  fail: [CircleAlert, "text-error"],
} as const;
const PLACES = {
  setup: "/start/setup",
  join: "/start/join",
  "hermes.install": "/start/hermes",
  "hermes.update": "/hermes",
};

function Fix({ action, gateway }: { action: Schemas["Action"]; gateway: string | null }) {
  const { t } = useTranslation("overview");
  switch (action) {
    // These show or ask for more than a yes, which their own pages do.
    case "setup":
    case "join":
    case "hermes.install":
    case "hermes.update":
      return (
        <Link href={PLACES[action]} className="btn btn-sm">
          {t(`deed.${action}`)}
        </Link>
      );
    default:
      return (
        <>
          <DeedButton deed={action} gateway={gateway} />
          <WhyNot deed={action} />
        </>
      );
  }
}

export function Finding({ level, says, fix, action, gateway }: Schemas["Finding"]) {
  const { t } = useTranslation("overview");
  const [Icon, colour] = LEVELS[level];
  return (
    <li className="flex gap-3 py-3 first:pt-0 last:pb-0">
      <Icon
        role="img"
        aria-label={t(`checkup.level.${level}`)}
        className={`mt-0.5 size-4 shrink-0 ${colour}`}
      />
      <div className="flex min-w-0 grow gap-x-6 gap-y-2 max-lg:flex-col">
        <div className="min-w-0 grow">
          <Diagnostic className="">{says}</Diagnostic>
          <Diagnostic>{fix}</Diagnostic>
        </div>
        {action && (
          <div className="flex shrink-0 flex-col items-start gap-1 lg:max-w-56 lg:items-end lg:text-end">
            <Fix action={action} gateway={gateway} />
          </div>
        )}
      </div>
    </li>
  );
}
