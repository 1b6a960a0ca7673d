import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { api, got } from "../../api/client";
import { LIVE } from "../../api/live";
import { Badge } from "../../ui/Badge";

/** Apart from the chip, so that the page's words are fetched only once a process runs. */
function Count({ count }: { count: number }) {
  const { t } = useTranslation("processes");
  return (
    <Link href="/processes" className="flex rounded-full py-1">
      <Badge tone="busy">{t("chip", { count })}</Badge>
    </Link>
  );
}

export default function RunningChip() {
  const { data: count } = useQuery({
    queryKey: ["processes", "running"],
    queryFn: () => got(api.GET("/api/processes/running")),
    ...LIVE,
  });
  return count ? <Count count={count} /> : null;
}
