import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { RotateCw, Square, Trash2 } from "lucide-react";
import { useTranslation } from "react-i18next";
import { api, got } from "../../api/client";
import { LIVE } from "../../api/live";
import { Trouble } from "../../ui/Trouble";
import { isAlive, type Process } from "./process";

const ICONS = { stop: Square, restart: RotateCw, clear: Trash2 };
type Verb = keyof typeof ICONS;

export function Actions({ process }: { process: Process }) {
  const { t } = useTranslation("processes");
  const queries = useQueryClient();
  const obstacle = useQuery({
    queryKey: ["processes", "restarting"],
    queryFn: () => got(api.GET("/api/processes/restarting")),
    ...LIVE,
  }).data?.obstacle;
  const act = useMutation({
    /** Gives whether a stop left its port taken. */
    async mutationFn(verb: Verb) {
      const options = { params: { path: { key: process.key } } };
      if (verb === "stop") {
        return (await got(api.POST("/api/processes/{key}/stop", options))).port_free === false;
      }
      await got(api.POST(`/api/processes/{key}/${verb}`, options));
      return false;
    },
    onSettled: () => queries.invalidateQueries({ queryKey: ["processes"], exact: true }),
  });

  function button(verb: Verb, isPossible = true) {
    const Icon = ICONS[verb];
    return (
      <button
        className="btn btn-sm"
        disabled={!isPossible}
        aria-disabled={act.isPending} // Unlike `disabled`, it keeps the keyboard's place.
        onClick={(event) => {
          // The second click of a double one would land on Clear, which has taken Stop's place.
          if (!act.isPending && event.detail < 2) act.mutate(verb);
        }}
      >
        {act.isPending && act.variables === verb ? (
          <span aria-hidden className="loading loading-spinner size-3.5" />
        ) : (
          <Icon aria-hidden className="size-3.5" />
        )}
        {t(verb)}
      </button>
    );
  }

  const end = button(isAlive(process) ? "stop" : "clear");
  const restart = button("restart", !obstacle);
  return (
    <>
      <Trouble error={act.error} />
      {act.data && (
        <p role="alert" className="text-warning">
          {t("portHeld", { port: process.port })}
        </p>
      )}
      <div className="flex flex-wrap items-center gap-2">
        {end}
        {restart}
        {obstacle && <p className="text-muted text-xs">{t(`noRestart.${obstacle}`)}</p>}
      </div>
    </>
  );
}
