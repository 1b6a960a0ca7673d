import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ScrollText } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { api, got, type Schemas } from "../../api/client";
import { Card, Empty, Loading } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import { useFollowing } from "../../ui/useFollowing";
import { useSettled } from "./queries";

type Entry = Schemas["LogEntry"];
const COLOURS = { info: "", warning: "text-warning", error: "text-error" };
const LEVELS = ["info", "warning", "error"] as const;
const LOOK_EVERY = 500;

/** Keeps to the end, unless the person has scrolled up. */
function Entries({ entries }: { entries: Entry[] }) {
  const { t, i18n } = useTranslation("settings");
  const box = useFollowing<HTMLDivElement>(entries);
  const time = new Intl.DateTimeFormat(i18n.language, { dateStyle: "short", timeStyle: "medium" });
  return (
    <div
      ref={box}
      role="log"
      aria-live="off"
      aria-label={t("logs.title")}
      tabIndex={0}
      className="rounded-field border-base-300 bg-base-200 max-h-[55dvh] overflow-auto border p-3 font-mono text-xs leading-relaxed"
    >
      {entries.map(({ at, level, text }, index) => (
        <div key={index} className="flex gap-x-3 py-0.5 max-md:flex-col">
          <span className="text-muted shrink-0">
            {Date.parse(at) ? time.format(new Date(at)) : ""}
          </span>
          <p className={`min-w-0 wrap-anywhere whitespace-pre-wrap ${COLOURS[level]}`}>
            {level !== "info" && <b className="me-2">{t(`logs.mark.${level}`)}</b>}
            <span lang="en">{text}</span>
          </p>
        </div>
      ))}
    </div>
  );
}

export function Logs() {
  const { t } = useTranslation("settings");
  const [typed, setTyped] = useState("");
  const [level, setLevel] = useState<Entry["level"]>("info");
  const query = { words: useSettled(typed), level };
  const { data, error, isPending } = useQuery({
    queryKey: ["bridge log", query],
    queryFn: () => got(api.GET("/api/settings/log", { params: { query } })),
    refetchInterval: LOOK_EVERY,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const isFiltered = !!query.words.trim() || level !== "info";
  return (
    <Card title={t("logs.title")} hint={<span className="wrap-anywhere">{data?.file}</span>}>
      <div className="flex flex-wrap gap-2">
        <input
          type="search"
          className="input input-sm grow text-sm"
          aria-label={t("logs.filter")}
          placeholder={t("logs.filter")}
          maxLength={200}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        <select
          className="select select-sm w-auto text-sm"
          aria-label={t("logs.show")}
          value={level}
          onChange={(event) => setLevel(event.target.value as Entry["level"])}
        >
          {LEVELS.map((one) => (
            <option key={one} value={one}>
              {t(`logs.level.${one}`)}
            </option>
          ))}
        </select>
      </div>
      {isPending && <Loading />}
      <Trouble error={error} />
      {data?.entries.length === 0 && (
        <Empty icon={ScrollText} title={t(isFiltered ? "logs.noMatch" : "logs.none")} />
      )}
      {!!data?.entries.length && <Entries entries={data.entries} />}
      {data?.has_more && (
        <p className="text-muted text-xs">{t("logs.more", { number: data.entries.length })}</p>
      )}
    </Card>
  );
}
