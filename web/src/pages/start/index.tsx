import { type ReactNode, useState } from "react";
import { useTranslation } from "react-i18next";
import { useLocation } from "wouter";
import { api, got } from "../../api/client";
import { useJob } from "../../api/jobs";
import { useRunningJob } from "../../api/live";
import { Loading, Page } from "../../ui/layout";
import FindHermes from "../hermes/FindHermes";
import { useHermesFound } from "../hermes/found";
import { Gateways } from "../overview/Gateways";
import { useBridgeSetting, useGateways, useSlowQuery } from "../overview/queries";
import { HelloStep } from "./HelloStep";
import { JoinStep } from "./JoinStep";
import { KeepStep } from "./KeepStep";
import { SetupStep } from "./SetupStep";
import { Step } from "./Step";
import { nextStep, type StepName, STEPS, stepStates } from "./steps";

export default function Start() {
  const { t } = useTranslation(["start", "common"]);
  const [hermes, gateways, setting] = [useHermesFound(), useGateways(), useBridgeSetting()];
  const isLoading = [hermes, gateways, setting].some((query) => !query.data && !query.isFetched);
  const hasHermes = hermes.data?.found;
  const gateway = gateways.data?.gateways[0];
  const plan = useSlowQuery(
    "setup",
    () => got(api.GET("/api/start/setup")),
    isLoading ? null : `${hasHermes} ${gateway?.state}`,
  );
  const diff = plan.error ? undefined : plan.data?.diff;
  const job = useRunningJob();
  const states = stepStates({ hasHermes, diff, gateway, setting: setting.data, job });
  const next = nextStep(states);

  // A step that the person opened, or that a link named, stays open until its state changes.
  const linked = useLocation()[0].split("/")[2];
  const [chosen, choose] = useState({ name: linked, state: "todo", isOpen: true });
  const held = STEPS.find((name) => name === chosen.name && states[name] === chosen.state);
  const current = job === "join" ? "join" : next;
  const open = held ? chosen.isOpen && held : current;
  // A fresh install ends with advice, which must not fold away unread.
  const isFresh = useJob("hermes.install")?.exit_code === 0 && states.join === "todo";
  const isOpen = (name: StepName) =>
    name === open || (name === "hermes" && isFresh && chosen.name !== name);

  const bodies: Record<StepName, ReactNode> = {
    hermes: <FindHermes />,
    setup: <SetupStep query={plan} />,
    gateway: <Gateways />,
    join: <JoinStep />,
    keep: <KeepStep />,
    hello: <HelloStep />,
  };
  return (
    <Page title={t("common:pages.start")} hint={t("hint")}>
      <p role="status" className="sr-only">
        {!isLoading && t("next", { step: t(`${next}.title`) })}
      </p>
      {isLoading ? (
        <Loading />
      ) : (
        <ol className="flex max-w-3xl flex-col gap-3">
          {STEPS.map((name) => (
            <Step
              key={name}
              name={name}
              state={states[name]}
              isNext={name === next}
              isOpen={isOpen(name)}
              onToggle={() => choose({ name, state: states[name], isOpen: !isOpen(name) })}
            >
              {bodies[name]}
            </Step>
          ))}
        </ol>
      )}
    </Page>
  );
}
