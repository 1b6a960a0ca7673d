import { useMutation } from "@tanstack/react-query";
import { useId, useState } from "react";
import { useTranslation } from "react-i18next";
import { api, got, Problem, type Schemas } from "../../api/client";
import { useStartJob } from "../../api/jobs";
import { useRunningJob } from "../../api/live";
import { Dialog } from "../../ui/Dialog";
import { Trouble } from "../../ui/Trouble";
import { Command } from "./Command";
import { holdsLogin } from "./login";

const WAYS = ["official", "source"] as const;

/** Asks where Hermes is to come from, then for a yes, and starts the install. */
export function InstallForm({ found }: { found: Schemas["HermesFound"] }) {
  const { t } = useTranslation(["hermes", "common"]);
  const id = useId();
  const [way, setWay] = useState<(typeof WAYS)[number]>("official");
  const [source, setSource] = useState("");
  const body = { source: way === "source" ? source : null };
  const read = useMutation({
    mutationFn: () => got(api.POST("/api/hermes/install/source", { body })),
  });
  const install = useStartJob(() => got(api.POST("/api/hermes/install", { body })));
  const isBusy = useRunningJob() !== null;
  const isBad = read.error instanceof Problem && read.error.code === "bad_source";
  const { obstacle } = found;
  const reason = obstacle
    ? t(`install.obstacle.${obstacle.code}`, { names: obstacle.names.join(", ") })
    : isBusy && t("common:problem.busy");
  return (
    <form
      className="flex flex-col gap-3"
      onSubmit={(event) => {
        event.preventDefault();
        read.mutate();
      }}
    >
      <fieldset className="grid min-w-0 gap-2 sm:grid-cols-2">
        <legend className="mb-2 font-medium">{t("install.how")}</legend>
        {WAYS.map((one) => (
          <label
            key={one}
            className="rounded-field border-base-300 has-checked:border-primary grid cursor-pointer grid-cols-[auto_1fr] content-start items-center gap-x-3 border p-3"
          >
            <input
              type="radio"
              name={id}
              className="radio radio-xs radio-primary"
              checked={way === one}
              onChange={() => {
                setWay(one);
                read.reset();
              }}
            />
            {t(`install.${one}`)}
            <span className="text-muted col-start-2 text-xs">{t(`install.${one}Hint`)}</span>
          </label>
        ))}
      </fieldset>
      {way === "source" && (
        <label className="flex flex-col gap-1">
          {t("install.address")}
          <input
            type={holdsLogin(source) ? "password" : "text"}
            className="input input-sm w-full font-mono"
            required
            autoComplete="off"
            spellCheck={false}
            aria-invalid={isBad}
            value={source}
            onChange={(event) => setSource(event.target.value)}
          />
        </label>
      )}
      {isBad ? (
        <div role="alert" className="wrap-anywhere">
          <p className="text-error">{t("install.badSource")}</p>
          <p lang="en" className="text-muted">
            {read.error?.message}
          </p>
        </div>
      ) : (
        <Trouble error={read.error ?? install.error} />
      )}
      <div className="flex flex-wrap items-center gap-3">
        <button type="submit" className="btn btn-sm btn-primary" disabled={!!reason}>
          {t("install.begin")}
        </button>
        {reason && <p className="text-muted min-w-0 flex-1 basis-64 wrap-anywhere">{reason}</p>}
      </div>
      {read.data && (
        <Dialog
          title={t("install.ask")}
          onClose={read.reset}
          actions={
            <button
              type="button"
              className="btn btn-sm btn-primary"
              disabled={install.isPending}
              onClick={() => install.mutate(undefined, { onSettled: read.reset })}
            >
              {t("install.confirm")}
            </button>
          }
        >
          <p>{t(`install.${way}Runs`)}</p>
          <Command>{read.data.address}</Command>
          <p className="wrap-anywhere">{t("install.puts", { folder: found.install_folder })}</p>
          {read.data.has_login && <p className="text-muted">{t("install.login")}</p>}
        </Dialog>
      )}
    </form>
  );
}
