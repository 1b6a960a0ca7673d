import { useTranslation } from "react-i18next";
import { Problem } from "../../api/client";
import { Dialog } from "../../ui/Dialog";
import { Loading } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";
import { useOrder } from "./orders";
import { useBridgeSetting, useStakes } from "./queries";
import { Stakes } from "./Stakes";

const FATES = {
  "bridge.stop": "wait",
  "bridge.restart": "carryOn",
  "gateway.stop": "end",
  "gateway.restart": "end",
  keep: "carryOn",
} as const;

interface Props {
  deed: keyof typeof FATES;
  gateway?: string;
  onClose: () => void;
}

/** Says what a deed does and which turns it touches, and sends the yes for just those. */
export function ConfirmDialog({ deed, gateway, onClose }: Props) {
  const { t } = useTranslation("overview");
  const setting = useBridgeSetting().data;
  const { data: stakes, error, refetch } = useStakes(deed, gateway ? [gateway] : []);
  const order = useOrder();
  const isOutdated = order.error instanceof Problem && order.error.code === "unconfirmed";
  const displaced = deed === "keep" && setting?.other_config;
  const fate = displaced ? "wait" : FATES[deed];

  function confirm(accepted: string[]) {
    order.mutate(
      { deed, gateway, accepted },
      { onSuccess: onClose, onError: () => void refetch() },
    );
  }

  return (
    <Dialog
      title={t(`confirm.${deed}.title`)}
      onClose={onClose}
      actions={
        <button
          type="button"
          className={`btn btn-sm ${fate === "carryOn" ? "btn-primary" : "btn-error"}`}
          disabled={!stakes || order.isPending}
          onClick={() => stakes && confirm(stakes.marks)}
        >
          {t(`deed.${deed}`)}
        </button>
      }
    >
      <p>{t(`confirm.${deed}.effect`, { gateway })}</p>
      {displaced && <p>{t("confirm.displaces", { config: displaced })}</p>}
      {!stakes && !error && <Loading />}
      {stakes && <Stakes stakes={stakes} fate={fate} />}
      {stakes && !stakes.turns.length && !stakes.has_unnamed && (
        <p className="text-muted">{t("stakes.none")}</p>
      )}
      {isOutdated && <p role="alert">{t("stakes.changed")}</p>}
      <Trouble error={isOutdated ? error : (order.error ?? error)} />
    </Dialog>
  );
}
