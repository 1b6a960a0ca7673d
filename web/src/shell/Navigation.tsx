import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { PAGES, type PageEntry } from "./pages";

/** The list of pages: at the side of a wide window, and across the top of a narrow one. */
export function Navigation({ current }: { current?: PageEntry }) {
  const { t } = useTranslation();
  return (
    <nav
      aria-label={t("shell.menu")}
      className="border-base-300 bg-base-100 shrink-0 border-b md:w-52 md:border-e md:border-b-0"
    >
      <ul className="flex justify-between gap-0.5 p-2 md:sticky md:top-14 md:flex-col md:p-3">
        {PAGES.map((page) => (
          <li key={page.name}>
            <Link
              href={page.path}
              title={t(`pages.${page.name}`)}
              aria-current={page === current ? "page" : undefined}
              className="rounded-field text-muted hover:bg-base-200 hover:text-base-content aria-[current]:bg-primary/10 aria-[current]:text-primary flex items-center gap-2 px-2.5 py-2 font-medium whitespace-nowrap md:gap-3 md:px-3"
            >
              <page.icon aria-hidden className="size-4.5 shrink-0" />
              <span className={page === current ? "" : "max-md:sr-only"}>
                {t(`pages.${page.name}`)}
              </span>
            </Link>
          </li>
        ))}
      </ul>
    </nav>
  );
}
