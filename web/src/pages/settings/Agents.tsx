import { Plus } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Badge } from "../../ui/Badge";
import { Diagnostic } from "../../ui/Diagnostic";
import { Card } from "../../ui/layout";
import { AgentDialog } from "./AgentDialog";
import type { Agent, Settings } from "./edits";
import { Notice } from "./Notice";
import { RemoveDialog } from "./RemoveDialog";

const TONES = {
  ok: "good",
  starting: "busy",
  unreachable: "bad",
  stopped: "idle",
  removed: "idle",
  trouble: "bad",
} as const;

function Summary({ agent, isWrong }: { agent: Agent; isWrong?: boolean }) {
  const { t } = useTranslation("settings");
  const known = !isWrong && agent.state in TONES;
  const state = known ? (agent.state as keyof typeof TONES) : "trouble";
  const facts = [
    agent.index === 0 && t("agents.main"),
    agent.kind === "fork" && t("agents.fork"),
    agent.name_in_chips &&
      agent.name_in_chips !== agent.name &&
      t("agents.inChips", { name: agent.name_in_chips }),
    agent.profile && t("agents.profile", { profile: agent.profile }),
    state !== "removed" && agent.folder,
    !!agent.index && state === "ok" && !agent.id && t("agents.notInChips"),
  ];
  return (
    <div className="min-w-0 grow basis-56 wrap-anywhere">
      <div className="flex flex-wrap items-center gap-2">
        <h3 className="font-medium">{agent.name}</h3>
        <Badge tone={TONES[state]}>{t(`agents.state.${state}`)}</Badge>
      </div>
      <p className="text-muted mt-0.5 text-xs">{facts.filter(Boolean).join(" · ")}</p>
      {isWrong && <p className="text-error mt-1 text-xs">{t("agents.wrong")}</p>}
      {agent.reason && state !== "removed" && (
        <Diagnostic className="mt-1 text-xs">{agent.reason}</Diagnostic>
      )}
    </div>
  );
}

const LIST = "divide-base-300 -my-3 divide-y";
const ROW = "flex flex-wrap items-center gap-2 py-3";

export function Agents({ settings }: { settings: Settings }) {
  const { t } = useTranslation("settings");
  const [editing, setEditing] = useState<Agent | "new">();
  const [removing, setRemoving] = useState<Agent>();
  const [warning, setWarning] = useState("");
  const others = settings.agents.filter((agent) => agent.index === null);
  const locked = settings.read_only;
  return (
    <>
      {warning && <Notice tone="warn" title={t("agents.cannotAnswer")} detail={warning} />}
      <Card
        title={t("agents.title")}
        hint={t("agents.hint")}
        actions={
          <button
            className="btn btn-primary btn-sm"
            disabled={locked}
            onClick={() => setEditing("new")}
          >
            <Plus aria-hidden className="size-4" />
            {t("agents.add")}
          </button>
        }
      >
        <ul className={LIST}>
          {settings.agents
            .filter((agent) => agent.index !== null)
            .map((agent) => (
              <li key={agent.index} className={ROW}>
                <Summary
                  agent={agent}
                  isWrong={settings.mistakes.some((one) => one.agent === agent.index)}
                />
                {agent.index !== 0 && (
                  <button
                    className="btn btn-ghost btn-sm"
                    disabled={locked}
                    aria-label={t("agents.removeNamed", { name: agent.name })}
                    onClick={() => setRemoving(agent)}
                  >
                    {t("agents.remove")}
                  </button>
                )}
                <button
                  className="btn btn-sm"
                  disabled={locked}
                  aria-label={t("agents.editNamed", { name: agent.name })}
                  onClick={() => setEditing(agent)}
                >
                  {t("agents.edit")}
                </button>
              </li>
            ))}
        </ul>
      </Card>
      {others.length > 0 && (
        <Card title={t("agents.others")} hint={t("agents.othersHint")}>
          <ul className={LIST}>
            {others.map((agent) => (
              <li key={agent.id} className={ROW}>
                <Summary agent={agent} />
              </li>
            ))}
          </ul>
        </Card>
      )}
      {editing && (
        <AgentDialog
          settings={settings}
          opened={editing === "new" ? undefined : editing}
          onClose={(said = "") => {
            setEditing(undefined);
            setWarning(said);
          }}
        />
      )}
      {removing && (
        <RemoveDialog
          settings={settings}
          opened={removing}
          onClose={() => setRemoving(undefined)}
        />
      )}
    </>
  );
}
