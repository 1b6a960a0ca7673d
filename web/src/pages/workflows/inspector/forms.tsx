/** The fields of each type of node. */

import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { api, got } from "../../../api/client";
import {
  answersOf,
  type DesignNode,
  type Kind,
  kindOf,
  KINDS,
  pairsOf,
  textOf,
} from "../design/document";
import type { DraftState } from "../editor/useDraft";
import { useChoices } from "../queries";
import { Amount, Json, Line, OneOf, Picker, plainly, Prose, Tags } from "./controls";
import { Findings, useField } from "./Field";
import { TriggerForm } from "./TriggerForm";

export interface FormProps {
  draft: DraftState;
  node: DesignNode;
  /** The steps whose values it can use, since they do not wait for it. */
  earlier: DesignNode[];
}

const APPROVERS = ["owner", "admin", "member", "asker", "any"];
const EXAMPLE = { schema: '{"type": "object"}', target: "slack:#news" };
const ids = (nodes: DesignNode[]) => nodes.map(({ id }) => id);

function AgentForm({ node, earlier }: FormProps) {
  const { t } = useTranslation("workflows");
  const choices = useChoices();
  const profiles = choices.data?.profiles ?? [];
  const profile = textOf(node.profile).trim();
  const isUnknown = choices.isSuccess && profile !== "" && !profiles.includes(profile);
  const models = useQuery({
    queryKey: ["workflow-models", profile],
    queryFn: () => got(api.GET("/api/workflows/models", { params: { query: { profile } } })),
    enabled: choices.isSuccess && !isUnknown,
    staleTime: 60_000,
  });
  return (
    <>
      <Prose name="prompt" rows={6} sources={ids(earlier)} />
      <Picker
        name="profile"
        unset={t("unset.profile")}
        choices={profiles.map(plainly)}
        hint={isUnknown ? t("hint.unknownProfile") : undefined}
      />
      <Picker
        name="model"
        unset={t("unset.model")}
        choices={models.data ?? []}
        hint={choices.isError || models.isError ? t("hint.noModels") : undefined}
      />
      <Tags name="inputs" suggested={ids(earlier)} hint={t("hint.inputs")} />
      <Json name="schema" example={EXAMPLE.schema} hint={t("hint.schema")} />
      <div className="grid grid-cols-2 gap-3">
        <Amount name="timeout" />
        <Amount name="retries" />
      </div>
    </>
  );
}

function ConditionForm({ node }: FormProps) {
  const { t } = useTranslation("workflows");
  const [parent = "draft"] = Array.isArray(node.after) ? node.after : [];
  return (
    <Line name="expression" example={`out.${parent}.word_count > 20`} hint={t("hint.expression")} />
  );
}

/** Says for each answer whether it sends the work back to an agent. */
function Redo({ node, earlier }: Omit<FormProps, "draft">) {
  const { t } = useTranslation("workflows");
  const [value, change] = useField("redo");
  const redo = pairsOf(value);
  const agents = ids(earlier.filter((step) => kindOf(step) === "agent"));
  function sendBack(answer: string, to: string) {
    const changed = new Map(redo).set(answer, to);
    if (!to) changed.delete(answer);
    change(Object.fromEntries(changed));
  }
  return (
    <fieldset className="flex min-w-0 flex-col gap-1">
      <legend className="mb-1 font-medium">{t("field.redo")}</legend>
      {[...new Set([...answersOf(node), ...redo.keys()])].map((answer) => (
        <label key={answer} className="flex items-center gap-2">
          <span className="grow truncate">{answer}</span>
          <select
            className="select select-sm w-48 shrink-0"
            value={textOf(redo.get(answer))}
            onChange={(event) => sendBack(answer, event.target.value)}
          >
            <option value="">{t(answer === "no" ? "unset.redoNo" : "unset.redo")}</option>
            {[...new Set([...agents, textOf(redo.get(answer))])].filter(Boolean).map((id) => (
              <option key={id} value={id}>
                {t("inspector.backTo", { name: id })}
              </option>
            ))}
          </select>
        </label>
      ))}
      <div className="text-xs">
        <Findings field="redo" />
      </div>
    </fieldset>
  );
}

function ApprovalForm({ node, earlier }: FormProps) {
  const { t } = useTranslation("workflows");
  return (
    <>
      <Prose name="question" rows={2} sources={ids(earlier)} />
      <Prose name="context" rows={2} sources={ids(earlier)} />
      <Tags name="options" hint={t("hint.options")} />
      <Redo node={node} earlier={earlier} />
      <Tags name="approvers" suggested={APPROVERS} hint={t("hint.approvers")} />
      <Amount name="timeout_minutes" />
      <OneOf name="on_timeout" among={["reject", "escalate"]} usual="reject" />
    </>
  );
}

function OutputForm({ node }: FormProps) {
  const { t } = useTranslation("workflows");
  const targets = useChoices().data?.targets ?? [];
  const choices = targets.map(({ id, label }) => ({ id, label: label ? `${label} (${id})` : id }));
  const picker = { choices, unset: t("unset.target"), example: EXAMPLE.target };
  // A file may say the same in two fields, and then keeps them.
  const hasTwoFields = "deliver" in node || "target" in node;
  return (
    <>
      {(!hasTwoFields || "send_to" in node) && (
        <Picker name="send_to" hint={t("hint.target")} {...picker} />
      )}
      {hasTwoFields && (
        <>
          <OneOf name="deliver" among={["room", "notification", "channel"]} usual="room" />
          <Picker name="target" hint={t("hint.target")} {...picker} />
        </>
      )}
    </>
  );
}

function NoteForm() {
  return (
    <>
      <Prose name="text" rows={6} />
      <OneOf name="color" among={["yellow", "blue", "green", "red"]} usual="yellow" />
    </>
  );
}

function UnknownForm() {
  return <Picker name="type" unset="" choices={KINDS.map(plainly)} />;
}

const OF_A_STEP = ["after", "when", "join"];

export const FORMS: Record<
  Kind | "unknown",
  { Form: (props: FormProps) => ReactNode; fields: string[] }
> = {
  trigger: { Form: TriggerForm, fields: ["trigger_mode", "schedule", "timezone", "missed"] },
  agent: {
    Form: AgentForm,
    fields: [...OF_A_STEP, "prompt", "profile", "model", "inputs", "schema", "timeout", "retries"],
  },
  condition: { Form: ConditionForm, fields: [...OF_A_STEP, "expression"] },
  approval: {
    Form: ApprovalForm,
    fields: [
      ...OF_A_STEP,
      "question",
      "context",
      "options",
      "redo",
      "approvers",
      "timeout_minutes",
      "on_timeout",
    ],
  },
  output: { Form: OutputForm, fields: [...OF_A_STEP, "send_to", "deliver", "target"] },
  note: { Form: NoteForm, fields: ["text", "color"] },
  unknown: { Form: UnknownForm, fields: OF_A_STEP },
};
