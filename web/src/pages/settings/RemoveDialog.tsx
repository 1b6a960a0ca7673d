import { useTranslation } from "react-i18next";
import { api, got } from "../../api/client";
import { useStatus } from "../../api/live";
import { Dialog } from "../../ui/Dialog";
import { type Agent, current, type Settings } from "./edits";
import { Notice, Refused } from "./Notice";
import { useChange } from "./queries";

interface Props {
  settings: Settings;
  opened: Agent;
  onClose: () => void;
}

export function RemoveDialog({ settings, opened, onClose }: Props) {
  const { t } = useTranslation("settings");
  const isWorking = useStatus().data?.going.some((turn) => turn.agent_id === opened.id);
  const index = current(settings, opened)?.index;
  const removal = useChange((agent: number) =>
    got(api.POST("/api/settings/remove-agent", { body: { revision: settings.revision, agent } })),
  );
  return (
    <Dialog
      title={t("remove.title", { name: opened.name })}
      onClose={onClose}
      actions={
        <button
          className="btn btn-error btn-sm"
          disabled={!index || removal.isPending}
          onClick={() => index && removal.mutate(index, { onSuccess: onClose })}
        >
          {t("agents.remove")}
        </button>
      }
    >
      <p>{t("remove.stays")}</p>
      {opened.id && <p>{t("remove.inChips")}</p>}
      {isWorking && <p>{t("remove.working")}</p>}
      {!index && !removal.isPending && <Notice tone="warn" title={t("agents.gone")} />}
      <Refused error={removal.error} />
    </Dialog>
  );
}
