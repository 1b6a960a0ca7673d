import { type KeyboardEvent, useState } from "react";
import { useTranslation } from "react-i18next";
import { roundTop, type Series, sum } from "./stacks";

export interface Drawn {
  series: (Series & { name: string })[];
  days: string[];
  label: string;
  write: (value: number) => string;
}

// Neighbours differ in lightness as well as hue.
const COLOURS = [
  "bg-[#6b70d6]",
  "bg-[#6cc3b5]",
  "bg-[#c9823f]",
  "bg-[#a3c4ee]",
  "bg-[#c05f7e]",
  "bg-[#9aa1b0]",
];

/** Stacked bars. Pointing at a day, or moving to it by key, puts its figures in the legend. */
export function Bars({ series, days, label, write, least }: Drawn & { least: number }) {
  const { t } = useTranslation("record");
  const [picked, setPicked] = useState<number | null>(null);
  const last = days.length - 1;
  const day = Math.min(picked ?? last, last);
  const heights = days.map((_, at) => sum(series.map((one) => one.days[at] ?? 0)));
  const top = roundTop(Math.max(...heights), least);
  const spoken = series.map((one) => `${one.name} ${write(one.days[day] ?? 0)}`).join(", ");

  function move(event: KeyboardEvent) {
    const [before, after] = [day - 1, day + 1];
    const arrows = { ArrowLeft: before, ArrowDown: before, ArrowRight: after, ArrowUp: after };
    const moves: Record<string, number> = { ...arrows, Home: 0, End: last };
    const to = moves[event.key];
    if (to === undefined) return;
    event.preventDefault();
    setPicked(Math.max(0, Math.min(to, last)));
  }

  return (
    <div className="flex flex-col gap-3">
      <div className="text-muted grid grid-cols-[auto_1fr] gap-x-2 gap-y-1 pt-2 text-xs tabular-nums">
        <div aria-hidden className="-my-2 flex flex-col justify-between text-right">
          {[top, top / 2, 0].map((value) => (
            <span key={value}>{write(value)}</span>
          ))}
        </div>
        <div
          role="slider"
          tabIndex={0}
          aria-label={label}
          aria-valuemin={0}
          aria-valuemax={last}
          aria-valuenow={day}
          aria-valuetext={`${days[day]}: ${spoken}`}
          className="border-base-300 relative flex h-40 border-y"
          onKeyDown={move}
          onFocus={() => setPicked(day)}
          onBlur={() => setPicked(null)}
          onMouseLeave={() => setPicked(null)}
        >
          <div className="border-base-300 absolute inset-x-0 top-1/2 border-t border-dashed" />
          {days.map((name, at) => (
            <div
              key={name}
              className={`relative flex min-w-0 flex-1 flex-col-reverse items-center ${at === picked ? "bg-base-content/10" : ""}`}
              onPointerEnter={() => setPicked(at)}
            >
              {series.map((one, place) => (
                <div
                  key={one.agent}
                  className={`w-2/3 max-w-10 forced-color-adjust-none ${COLOURS[place]}`}
                  style={{ height: `${((one.days[at] ?? 0) / top) * 100}%` }}
                />
              ))}
            </div>
          ))}
        </div>
        <div aria-hidden className="col-start-2 flex justify-between">
          <span>{days[0]}</span>
          <span>{days[last]}</span>
        </div>
      </div>
      <p className="font-medium tabular-nums">
        {t("chart.sum", {
          when: picked === null ? t("chart.days", { count: days.length }) : days[day],
          value: write(picked === null ? sum(heights) : (heights[day] ?? 0)),
        })}
      </p>
      <ul className="-mt-2 flex flex-wrap gap-x-5 gap-y-1">
        {series.map((one, place) => (
          <li key={one.agent} className="flex min-w-0 items-center gap-1.5">
            <span
              className={`size-2.5 shrink-0 rounded-xs forced-color-adjust-none ${COLOURS[place]}`}
            />
            <span className="truncate">{one.name}</span>
            <span className="text-muted tabular-nums">
              {write(picked === null ? one.total : (one.days[day] ?? 0))}
            </span>
          </li>
        ))}
      </ul>
    </div>
  );
}
