import { Search } from "lucide-react";
import { useTranslation } from "react-i18next";
import type { Schemas } from "../../api/client";
import { type FilterName, ORIGINS, STATUSES } from "./filters";
import { useNames } from "./names";

type Props = Pick<Schemas["ExchangePage"], "agents" | "rooms"> & {
  address: URLSearchParams;
  onChange: (name: FilterName, value: string) => void;
};
type Choice = readonly [value: string, words: string];

const FIELD = "flex min-w-0 flex-col gap-1";
const NAME = "text-muted text-xs";
const DATES = ["from", "to"] as const;

function byName(choices: Choice[]) {
  return choices.sort((a, b) => a[1].localeCompare(b[1]));
}

export function FilterBar({ agents, rooms, address, onChange }: Props) {
  const { t } = useTranslation("record");
  const names = useNames();
  const bound = (name: FilterName) => ({
    value: address.get(name) ?? "",
    onChange: ({ target }: { target: { value: string } }) => onChange(name, target.value),
  });
  const pickers: [FilterName, Choice[]][] = [
    ["agent", byName(Object.entries(agents).map(([id, name]) => [id, names.agent(name)]))],
    ["room", byName(Object.entries(rooms).map(([id, name]) => [id, names.room(name, id)]))],
    ["status", STATUSES.map((one) => [one, t(`status.${one}`)])],
    ["origin", ORIGINS.map((one) => [one, t(`origin.${one}`)])],
  ];
  const search = bound("search");
  return (
    <div role="search" className="grid grid-cols-2 gap-3 sm:grid-cols-3 lg:grid-cols-6">
      <label className="input col-span-full w-full">
        <Search aria-hidden className="text-muted size-4 shrink-0" />
        <input
          type="search"
          className="placeholder:text-muted"
          maxLength={200}
          aria-label={t("filter.search")}
          placeholder={t("filter.searchHint")}
          {...search}
        />
      </label>
      {pickers.map(([name, choices]) => (
        <label key={name} className={FIELD}>
          <span className={NAME}>{t(`filter.${name}`)}</span>
          <select className="select select-sm w-full" {...bound(name)}>
            <option value="">{t("filter.any")}</option>
            {choices.map(([value, words]) => (
              <option key={value} value={value}>
                {words}
              </option>
            ))}
          </select>
        </label>
      ))}
      {DATES.map((name) => (
        <label key={name} className={FIELD}>
          <span className={NAME}>{t(`filter.${name}`)}</span>
          <input type="date" className="input input-sm w-full" {...bound(name)} />
        </label>
      ))}
    </div>
  );
}
