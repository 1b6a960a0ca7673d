import { useTranslation } from "react-i18next";
import type { Schemas } from "../../api/client";
import { Badge } from "../../ui/Badge";
import { Diagnostic } from "../../ui/Diagnostic";
import { Card } from "../../ui/layout";
import { agentState, TONES, turnsByAgent } from "./states";

function Agent({ agent, turns }: { agent: Schemas["AgentStatus"]; turns: number }) {
  const { t } = useTranslation("overview");
  const state = agentState(agent.state, turns);
  const facts = [
    agent.profile && t("agents.profile", { profile: agent.profile }),
    (agent.kind === "made" || agent.kind === "fork") && t(`agents.${agent.kind}`),
    agent.folder,
  ];
  return (
    <li className="flex flex-col gap-1 py-3 first:pt-0 last:pb-0">
      <div className="flex items-start justify-between gap-3">
        <p className="min-w-0 font-medium wrap-anywhere">{agent.name_in_chips || agent.name}</p>
        <Badge tone={TONES[state]}>{t(`agents.state.${state}`)}</Badge>
      </div>
      <p className="text-muted text-xs wrap-anywhere">{facts.filter(Boolean).join(" · ")}</p>
      <Diagnostic>{agent.reason}</Diagnostic>
    </li>
  );
}

export function AgentsCard({ status: { agents, going } }: { status: Schemas["Status"] }) {
  const { t } = useTranslation("overview");
  const turns = turnsByAgent(agents, going);
  return (
    <Card title={t("agents.title")}>
      {agents.length ? (
        <ul
          tabIndex={0}
          aria-label={t("agents.title")}
          className="divide-base-300 max-h-96 divide-y overflow-auto"
        >
          {agents.map((agent, index) => (
            <Agent
              key={agent.id ?? agent.config_key + index}
              agent={agent}
              turns={turns[index] ?? 0}
            />
          ))}
        </ul>
      ) : (
        <p className="text-muted">{t("agents.none")}</p>
      )}
    </Card>
  );
}
