import { Unlink } from "lucide-react";
import { useTranslation } from "react-i18next";
import { answersOf, type DesignNode, kindOf, pairsOf, textsOf, wordOf } from "../design/document";
import { connect, cut } from "../design/edits";
import type { Edit } from "../editor/useDraft";
import { IconButton } from "../parts";
import { Offer, OneOf } from "./controls";
import { Findings } from "./Field";

interface OutcomeProps {
  parent: DesignNode;
  when: unknown;
  onChange: (outcome: string | boolean | undefined) => void;
}

/** Picks the outcome of a condition or an approval for which a link holds. */
function Outcome({ parent, when, onChange }: OutcomeProps) {
  const { t } = useTranslation("workflows");
  const isCondition = kindOf(parent) === "condition";
  const outcomes = isCondition ? [false] : answersOf(parent);
  const chosen = outcomes.findIndex((outcome) => wordOf(outcome) === wordOf(when));
  const isUsual = when === undefined || (isCondition && wordOf(when) === "true");
  return (
    <select
      aria-label={t("links.outcome", { name: parent.id })}
      className="select select-sm w-40 shrink-0"
      value={isUsual ? "usual" : chosen}
      onChange={({ target }) => onChange(outcomes[Number(target.value)])}
    >
      {!isUsual && chosen < 0 && <option value={chosen}>{wordOf(when)}</option>}
      <option value="usual">{t(isCondition ? "links.ifTrue" : "links.unlessNo")}</option>
      {outcomes.map((outcome, index) => (
        <option key={index} value={index}>
          {isCondition ? t("links.ifFalse") : t("links.ifAnswer", { answer: outcome })}
        </option>
      ))}
    </select>
  );
}

interface Props {
  node: DesignNode;
  /** Every other step. */
  steps: DesignNode[];
  /** The ids of those that wait for this one. */
  later: Set<string>;
  edit: Edit;
}

/** A step's parents. This is also how steps are linked by keyboard. */
export function Links({ node, steps, later, edit }: Props) {
  const { t } = useTranslation("workflows");
  const when = pairsOf(node.when);
  const parents = [...new Set([...textsOf(node.after), ...when.keys()])];
  const others = steps
    .filter(({ id }) => !parents.includes(id))
    .map(({ id }) => ({
      id,
      label: later.has(id) ? t("links.loop", { name: id }) : id,
      disabled: later.has(id),
    }));
  return (
    <div className="border-base-300 flex flex-col gap-2 border-t pt-4">
      <h3 className="font-medium">{t("field.after")}</h3>
      {parents.length === 0 && <p className="text-muted text-xs">{t("links.none")}</p>}
      {parents.map((from) => {
        const link = { from, to: node.id };
        const parent = steps.find(({ id }) => id === from);
        const kind = parent && kindOf(parent);
        return (
          <div key={from} className="flex items-center gap-1">
            <span className="grow truncate">{from}</span>
            {parent && (kind === "condition" || kind === "approval") && (
              <Outcome
                parent={parent}
                when={when.get(from)}
                onChange={(outcome) => edit((now) => connect(now, link, outcome))}
              />
            )}
            <IconButton
              icon={Unlink}
              label={t("links.cut", { name: from })}
              onClick={() => edit((now) => cut(now, link))}
            />
          </div>
        );
      })}
      <div className="text-xs empty:hidden">
        <Findings field="after" />
        <Findings field="when" />
      </div>
      {others.length > 0 && (
        <Offer
          label={t("links.add")}
          choices={others}
          onPick={(from) => edit((now) => connect(now, { from, to: node.id }))}
        />
      )}
      {(parents.length > 1 || "join" in node) && (
        <OneOf name="join" among={["all", "any"]} usual="all" />
      )}
    </div>
  );
}
