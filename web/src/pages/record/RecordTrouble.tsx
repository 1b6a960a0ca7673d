import { FileQuestion, PowerOff } from "lucide-react";
import { useTranslation } from "react-i18next";
import { Problem } from "../../api/client";
import { Empty } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";

const ICONS = { record_off: PowerOff, no_exchange: FileQuestion };

/** Shows an error, in the record's own words where it has some. */
export function RecordTrouble({ error }: { error: Error | null }) {
  const { t } = useTranslation("record");
  const code = error instanceof Problem ? error.code : "";
  if (code !== "record_off" && code !== "no_exchange") return <Trouble error={error} />;
  return <Empty icon={ICONS[code]} title={t(`problem.${code}`)} hint={t(`problem.${code}_hint`)} />;
}
