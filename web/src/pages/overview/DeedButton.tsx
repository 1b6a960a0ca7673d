import { Pin, Play, RotateCw, Square } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { useRunningJob } from "../../api/live";
import { Dialog } from "../../ui/Dialog";
import { Trouble } from "../../ui/Trouble";
import { ConfirmDialog } from "./ConfirmDialog";
import { type Order, useOrder } from "./orders";
import { useBlock, useBridgeSetting } from "./queries";

const LOOKS = {
  "bridge.start": [Play, "action.start"],
  "bridge.stop": [Square, "action.stop"],
  "bridge.restart": [RotateCw, "action.restart"],
  "gateway.start": [Play, "action.start"],
  "gateway.stop": [Square, "action.stop"],
  "gateway.restart": [RotateCw, "action.restart"],
  keep: [Pin, null],
} as const;

interface Props extends Order {
  /** Shows the verb alone, where its place says what it acts on. */
  short?: boolean;
  primary?: boolean;
  disabled?: boolean;
}

/** Starts, stops or restarts something. All but a start ask first. */
export function DeedButton({ deed, gateway, short, primary, disabled }: Props) {
  const { t } = useTranslation(["overview", "common"]);
  const [isAsking, setIsAsking] = useState(false);
  const order = useOrder();
  const isKnown = !!useBridgeSetting().data;
  const isBlocked = !!useBlock(deed);
  const isBusy = useRunningJob() !== null || order.isPending;
  const [Icon, verb] = LOOKS[deed];
  const isStart = deed === "bridge.start" || deed === "gateway.start";
  const name = t(`deed.${deed}`);
  return (
    <>
      <button
        type="button"
        className={`btn btn-sm ${primary ? "btn-primary" : ""}`}
        aria-label={name}
        disabled={disabled || !isKnown || isBlocked || isBusy}
        onClick={() =>
          isStart ? order.mutate({ deed, gateway, accepted: [] }) : setIsAsking(true)
        }
      >
        <Icon aria-hidden className="size-3.5" />
        {short && verb ? t(`common:${verb}`) : name}
      </button>
      {isAsking && !isStart && (
        <ConfirmDialog
          deed={deed}
          gateway={gateway ?? undefined}
          onClose={() => setIsAsking(false)}
        />
      )}
      {order.error && (
        <Dialog title={name} onClose={order.reset}>
          <Trouble error={order.error} />
        </Dialog>
      )}
    </>
  );
}
