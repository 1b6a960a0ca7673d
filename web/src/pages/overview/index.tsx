import { useTranslation } from "react-i18next";
import { Page } from "../../ui/layout";

export default function OverviewPage() {
  return <Page title={useTranslation().t("pages.overview")} />;
}
