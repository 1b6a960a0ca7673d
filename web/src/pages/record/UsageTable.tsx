import { useTranslation } from "react-i18next";
import type { Drawn } from "./Bars";

const CELL = "px-2 py-1 font-normal";

/** The chart's figures, newest day first. */
export function UsageTable({ series, days, label, write }: Drawn) {
  const { t } = useTranslation("record");
  const rows = days.map((day, at) => (
    <tr key={day} className="border-base-300 border-t">
      <th scope="row" className={`${CELL} text-left`}>
        {day}
      </th>
      {series.map((one) => (
        <td key={one.agent} className={CELL}>
          {write(one.days[at] ?? 0)}
        </td>
      ))}
    </tr>
  ));
  return (
    <details>
      <summary className="text-muted w-fit cursor-pointer text-xs">{t("chart.table")}</summary>
      <div role="group" aria-label={label} tabIndex={0} className="mt-2 overflow-x-auto">
        <table className="w-full text-right whitespace-nowrap tabular-nums">
          <thead className="text-muted">
            <tr>
              <th className={`${CELL} text-left`}>{t("chart.day")}</th>
              {series.map((one) => (
                <th key={one.agent} className={CELL}>
                  {one.name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>{rows.reverse()}</tbody>
        </table>
      </div>
    </details>
  );
}
