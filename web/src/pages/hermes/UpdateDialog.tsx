import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { api, got, Problem } from "../../api/client";
import { useStartJob } from "../../api/jobs";
import { Dialog } from "../../ui/Dialog";
import { Loading } from "../../ui/layout";
import { Trouble } from "../../ui/Trouble";

/** Names the turns that an update ends, and starts it on a second press. */
export function UpdateDialog(props: { onClose: () => void; onStarted: () => void }) {
  const { t } = useTranslation("hermes");
  // Not live: a turn that appeared just before the press would be agreed to unread.
  const { data, error, refetch } = useQuery({
    queryKey: ["hermes", "ends"],
    queryFn: () => got(api.GET("/api/hermes/update/ends")),
    gcTime: 0,
  });
  const update = useStartJob((ending: string[]) =>
    got(api.POST("/api/hermes/update", { body: { ending, unnamed: data?.unnamed ?? 0 } })),
  );
  const hasChanged = update.error instanceof Problem && update.error.code === "unconfirmed";
  function confirm() {
    update.mutate(data?.turns.map((turn) => turn.id) ?? [], {
      onError: () => void refetch(),
      onSuccess() {
        props.onStarted();
        props.onClose();
      },
    });
  }
  return (
    <Dialog
      title={t("update.ask")}
      onClose={props.onClose}
      actions={
        <button
          type="button"
          className={`btn btn-sm ${data?.turns.length ? "btn-error" : "btn-primary"}`}
          disabled={!data || update.isPending}
          onClick={confirm}
        >
          {t("update.confirm")}
        </button>
      }
    >
      <p>{t("update.stops")}</p>
      {!data && !error && <Loading />}
      {hasChanged && (
        <p role="alert" className="text-warning">
          {t("update.changed")}
        </p>
      )}
      {data?.turns.length === 0 && !data.unnamed && <p>{t("update.endsNone")}</p>}
      {!!data?.turns.length && (
        <div>
          <p className="font-medium">{t("update.ends", { count: data.turns.length })}</p>
          <ul className="mt-1 list-disc ps-5 wrap-anywhere">
            {data.turns.map((turn) => (
              <li key={turn.id}>{t("update.turn", { agent: turn.agent, goal: turn.goal })}</li>
            ))}
          </ul>
        </div>
      )}
      {!!data?.unnamed && <p className="font-medium">{t("update.endsOthers")}</p>}
      <Trouble error={error ?? (hasChanged ? null : update.error)} />
    </Dialog>
  );
}
