import { useQuery } from "@tanstack/react-query";
import { SearchX } from "lucide-react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { api, got } from "../../api/client";
import { useJob } from "../../api/jobs";
import { Empty, Loading, Page } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import { DashboardCard } from "./DashboardCard";
import { useHermesFound } from "./found";
import { UpdateCard } from "./UpdateCard";

export default function HermesPage() {
  const { t } = useTranslation(["hermes", "common"]);
  const found = useHermesFound();
  const job = useJob("hermes.update");
  const executable = found.data?.executable;
  // An update may take the command away for a while, or for good. Its output must stay in view.
  const hasHermes = !!executable || job !== null;
  const about = useQuery({
    queryKey: ["hermes", "about", executable, job?.number, job?.running],
    queryFn: () => got(api.GET("/api/hermes/about")),
    enabled: hasHermes && !job?.running,
    placeholderData: (before) => before,
  });
  const isTrial = found.data?.is_trial ?? false;
  const hindrance = isTrial ? t("trial") : !!job?.running && t("dashboard.updating");
  return (
    <Page
      title={t("common:pages.hermes")}
      hint={
        about.data && executable && t("about", { version: about.data.version, path: executable })
      }
    >
      {found.isPending && <Loading />}
      <Trouble error={found.error ?? about.error} />
      {found.data && !hasHermes && (
        <Empty icon={SearchX} title={t("find.missing")} hint={t("find.missingHint")}>
          <Link href="/start" className="btn btn-sm btn-primary mt-2">
            {t("common:pages.start")}
          </Link>
        </Empty>
      )}
      {hasHermes && (
        <>
          <UpdateCard about={about.data} job={job} isTrial={isTrial} />
          <DashboardCard lacksPages={about.data?.lacks_pages ?? false} hindrance={hindrance} />
        </>
      )}
    </Page>
  );
}
