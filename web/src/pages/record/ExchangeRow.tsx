import { Folder } from "lucide-react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useFormats } from "../../ui/format";
import { useNames } from "./names";
import { Outcome } from "./Outcome";

export function ExchangeRow({ exchange, href }: { exchange: Schemas["Exchange"]; href: string }) {
  const { t } = useTranslation("record");
  const { money, moment } = useFormats();
  const names = useNames();
  const { agent_name, room_name, room, folder, usd, began } = exchange;
  return (
    <li>
      <Link
        href={href}
        className="hover:bg-base-200 grid grid-cols-[minmax(0,1fr)_auto] items-center gap-x-4 gap-y-1 px-4 py-3 -outline-offset-2 lg:grid-cols-[minmax(0,3fr)_minmax(0,2fr)_11rem_6.5rem_4.5rem]"
      >
        <span className="min-w-0">
          <span className="block truncate font-medium">{names.title(exchange)}</span>
          <span className="text-muted block truncate">
            {[...new Set([names.agent(agent_name), names.room(room_name, room)])].join(" · ")}
          </span>
        </span>
        <span className="text-muted flex min-w-0 items-center gap-1.5 max-lg:hidden" title={folder}>
          {folder && <Folder aria-hidden className="size-3.5 shrink-0" />}
          <span className="truncate">{folder.split("/").slice(-2).join("/")}</span>
        </span>
        <span className="text-muted tabular-nums max-lg:row-start-2 max-lg:text-xs">
          {moment(began)}
        </span>
        <span className="max-lg:self-start max-lg:text-right">
          <Outcome status={exchange.status} />
        </span>
        <span className="text-right tabular-nums">
          {usd === null ? (
            <span role="img" aria-label={t("noCost")} title={t("noCost")} className="text-muted">
              –
            </span>
          ) : (
            money(usd)
          )}
        </span>
      </Link>
    </li>
  );
}
