import { useEffect, useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import { useLocation } from "wouter";
import { Problem } from "../api/client";
import { usePulse } from "../api/live";
import { Page } from "../ui/layout";
import { Alert } from "../ui/Trouble";
import { Boundary } from "./Boundary";
import { Header } from "./Header";
import { Navigation } from "./Navigation";
import { PAGES, pageAt, type PageEntry } from "./pages";

const COMMAND = "chips-hermes panel";

function Pages({ current }: { current?: PageEntry }) {
  const { t } = useTranslation();
  // Hermes's dashboard would start afresh if its frame left the document.
  const [keepsHermes, setKeepsHermes] = useState(false);
  if (current?.name === "hermes" && !keepsHermes) setKeepsHermes(true);
  const before = useRef(current);
  useEffect(() => {
    if (before.current === current) return;
    before.current = current;
    // As a fresh load would: from the top, and the next Tab goes into the page.
    scrollTo(0, 0);
    document.getElementById("page")?.focus({ preventScroll: true });
  }, [current]);
  const drawn = PAGES.filter((page) => page === current || (keepsHermes && page.name === "hermes"));
  return (
    <>
      {!current && <Page title={t("shell.notFound")} />}
      {drawn.map((page) => (
        <div key={page.name} hidden={page !== current} className="flex grow flex-col">
          <Boundary>
            <page.View />
          </Boundary>
        </div>
      ))}
    </>
  );
}

function SignedOut() {
  const { t } = useTranslation();
  return (
    <Page title={t("shell.signedOut")} hint={t("shell.signedOutHint")}>
      <code className="rounded-field border-base-300 bg-base-100 self-start border px-3 py-2">
        {COMMAND}
      </code>
    </Page>
  );
}

export function App() {
  const { t } = useTranslation();
  const error = usePulse();
  const current = pageAt(useLocation()[0]);
  const isSignedOut = error instanceof Problem && error.code === "signed_out";
  const isClosed = error instanceof Problem && error.code === "no_panel";
  const title = current && t(`pages.${current.name}`);
  useEffect(() => {
    document.title = [title, "chips-hermes"].filter(Boolean).join(" · ");
  }, [title]);
  return (
    <div className="flex min-h-dvh flex-col">
      <Header isLive={!error} isClosed={isClosed} />
      <div className="flex grow flex-col md:flex-row">
        {!isSignedOut && <Navigation current={current} />}
        <main id="page" tabIndex={-1} className="flex min-w-0 grow flex-col outline-none">
          {error && !isSignedOut && (
            <div className="px-4 pt-4 md:px-8">
              <Alert error={error} />
            </div>
          )}
          {isSignedOut ? <SignedOut /> : <Pages current={current} />}
        </main>
      </div>
    </div>
  );
}
