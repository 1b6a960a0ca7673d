import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { MessagesSquare, SearchX } from "lucide-react";
import { useTranslation } from "react-i18next";
import { useSearchParams } from "wouter";
import { api, got, type Schemas } from "../../api/client";
import { LIVE } from "../../api/live";
import { useFormats } from "../../ui/format";
import { Empty, Loading, Page } from "../../ui/layout";
import { ExchangeRow } from "./ExchangeRow";
import { FilterBar } from "./FilterBar";
import { changed, FILTERS, PAGE_SIZE, pageOf, queryOf } from "./filters";
import { RecordTrouble } from "./RecordTrouble";

/** The filters and the page are in the address, so that a reload and Back keep them. */
export function ExchangeList() {
  const { t } = useTranslation("record");
  const title = useTranslation().t("pages.record");
  const [address, setAddress] = useSearchParams();
  const query = queryOf(address);
  const { data, error } = useQuery({
    queryKey: ["record", "list", query],
    queryFn: () => got(api.GET("/api/record/exchanges", { params: { query } })),
    placeholderData: keepPreviousData,
    ...LIVE,
  });
  const isEmpty = data && !Object.keys(data.agents).length;
  return (
    <Page title={title} hint={t("hint")}>
      <RecordTrouble error={error} />
      {!error && !data && <Loading />}
      {!error && isEmpty && (
        <Empty icon={MessagesSquare} title={t("empty")} hint={t("emptyHint")} />
      )}
      {!error && data && !isEmpty && (
        <>
          <FilterBar
            agents={data.agents}
            rooms={data.rooms}
            address={address}
            onChange={(name, value) => setAddress(changed(address, name, value), { replace: true })}
          />
          <Results found={data} />
        </>
      )}
    </Page>
  );
}

function Results({ found }: { found: Schemas["ExchangePage"] }) {
  const { t } = useTranslation("record");
  const { money, number } = useFormats();
  const [address, setAddress] = useSearchParams();
  const [page, pages] = [pageOf(address), Math.max(Math.ceil(found.matches / PAGE_SIZE), 1)];
  const kept = address.size ? `?${address}` : "";

  function turnTo(wanted: number) {
    setAddress(changed(address, "page", String(Math.min(wanted, pages))));
    scrollTo(0, 0);
  }

  return (
    <div className="flex flex-col gap-3">
      <div className="flex min-h-6 items-center justify-between gap-3">
        <p role="status" className="text-muted">
          {t("matches", { count: found.matches, cost: money(found.usd) })}
        </p>
        {FILTERS.some((name) => address.has(name)) && (
          <button type="button" className="btn btn-xs" onClick={() => setAddress({})}>
            {t("filter.clear")}
          </button>
        )}
      </div>
      {found.exchanges.length ? (
        <ol
          aria-label={t("list")}
          data-testid="exchanges"
          className="rounded-box border-base-300 bg-base-100 divide-base-300 divide-y overflow-hidden border"
        >
          {found.exchanges.map((one) => (
            <ExchangeRow key={one.id} exchange={one} href={`/record/${one.id}${kept}`} />
          ))}
        </ol>
      ) : (
        <Empty icon={SearchX} title={t("noMatch")} hint={t("noMatchHint")} />
      )}
      {(pages > 1 || page > 1) && (
        <div className="flex items-center justify-between gap-3">
          <button
            type="button"
            className="btn btn-sm"
            disabled={page === 1}
            onClick={() => turnTo(page - 1)}
          >
            {t("newer")}
          </button>
          <span className="text-muted">
            {t("page", { page: number(page), pages: number(pages) })}
          </span>
          <button
            type="button"
            className="btn btn-sm"
            disabled={page >= pages}
            onClick={() => turnTo(page + 1)}
          >
            {t("older")}
          </button>
        </div>
      )}
      <p className="text-muted text-xs">{t("keeps")}</p>
    </div>
  );
}
