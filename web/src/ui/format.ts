import { useTranslation } from "react-i18next";

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

/** Writes numbers and times in a language. Times are seconds, as the server gives them. */
export function formats(language: string) {
  const write = (value: number, options?: Intl.NumberFormatOptions) =>
    new Intl.NumberFormat(language, options).format(value);
  return {
    number: (value: number) => write(value),
    money: (dollars: number) =>
      write(dollars, {
        style: "currency",
        currency: "USD",
        maximumFractionDigits: dollars > 0 && dollars < 0.1 ? 4 : 2,
      }),
    moment: (at: number) =>
      new Date(at * 1000).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" }),
    duration(seconds: number) {
      const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? UNITS[3];
      return write(Math.floor(Math.max(0, seconds) / size), { style: "unit", unit });
    },
  };
}

export function useFormats() {
  return formats(useTranslation().i18n.language);
}
