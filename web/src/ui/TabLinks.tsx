import type { ReactNode } from "react";
import { Link } from "wouter";

interface Props {
  label: string;
  tabs: { href: string; words: string; isCurrent: boolean }[];
  actions?: ReactNode;
}

/** The parts of a page, each at an address of its own. */
export function TabLinks({ label, tabs, actions }: Props) {
  return (
    <div className="border-base-300 flex flex-wrap-reverse items-start justify-between gap-x-5 gap-y-1 border-b">
      <nav aria-label={label} className="flex gap-5">
        {tabs.map(({ href, words, isCurrent }) => (
          <Link
            key={href}
            href={href}
            aria-current={isCurrent ? "page" : undefined}
            className={`-mb-px border-b-2 py-2.5 font-medium ${isCurrent ? "border-primary" : "text-muted hover:text-base-content border-transparent"}`}
          >
            {words}
          </Link>
        ))}
      </nav>
      {actions && <div className="flex flex-wrap items-center gap-2 pb-2">{actions}</div>}
    </div>
  );
}
