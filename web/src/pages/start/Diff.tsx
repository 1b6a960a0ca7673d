import { useTranslation } from "react-i18next";

function colourOf(line: string) {
  if (line.startsWith("  +")) return "text-success ps-6 -indent-3";
  if (line.startsWith("  -")) return "text-error ps-6 -indent-3";
  return "font-semibold not-first:mt-3";
}

/** Draws `setup`'s changes: each file's name, and under it the lines that go and come. */
export function Diff({ children }: { children: string }) {
  const { t } = useTranslation("start");
  return (
    <div
      role="group"
      aria-label={t("setup.changes")}
      className="rounded-field border-base-300 bg-base-200 border p-3 font-mono text-xs leading-relaxed wrap-anywhere"
    >
      {children.split("\n").map((line, index) => {
        const [change, why] = line.split("    # ");
        return (
          <p key={index} lang="en" className={colourOf(line)}>
            {change} {why && <span className="text-muted ms-2 font-sans">{why}</span>}
          </p>
        );
      })}
    </div>
  );
}
