import { useState } from "react";
import { useTranslation } from "react-i18next";
import type { Marks } from "../canvas/elements";
import { find, withFields } from "../design/document";
import type { DraftState } from "../editor/useDraft";
import { Finding } from "../Finding";
import { NewDialog } from "../NewDialog";
import { Amount, Line, Offer, plainly, Prose } from "./controls";
import { type Subject, SubjectContext } from "./Field";
import { OtherFields } from "./OtherFields";

const KNOWN = ["name", "title", "description", "budget_usd", "budget_tokens", "nodes"];
const MOST_LISTED = 50;

interface Props {
  draft: DraftState;
  marks: Map<string, Marks>;
  goTo: (id: string) => void;
}

function Findings({ draft: { design }, marks, goTo }: Props) {
  const { t } = useTranslation("workflows");
  const all = (["defects", "warnings"] as const).flatMap((kind) =>
    [...marks.values()].flatMap((mark) => mark[kind] ?? []).map((finding) => ({ kind, finding })),
  );
  if (all.length === 0) return null;
  return (
    <ul
      aria-label={t("inspector.findings")}
      className="rounded-field bg-base-200 flex flex-col gap-2 p-3 text-xs"
    >
      {all.slice(0, MOST_LISTED).map(({ kind, finding }, index) => (
        <li key={index} className="wrap-anywhere">
          {finding.node && (
            <button
              type="button"
              className="link me-2 min-h-6 font-semibold"
              onClick={() => goTo(finding.node)}
            >
              {finding.node}
            </button>
          )}
          <Finding
            finding={finding}
            within={finding.node ? find(design, finding.node) : design}
            isWarning={kind === "warnings"}
          />
        </li>
      ))}
    </ul>
  );
}

/** The design's own fields, and all that is wrong with it. It shows while no node is selected. */
export function DesignInspector(props: Props) {
  const { t } = useTranslation("workflows");
  const [isCopying, setCopying] = useState(false);
  const { name, design, edit, revert, text } = props.draft;
  const subject: Subject = {
    values: design,
    marks: props.marks.get(""),
    set: (changes, isTyping) =>
      edit((now) => withFields(now, changes), isTyping ? Object.keys(changes).join() : undefined),
  };
  return (
    <SubjectContext value={subject}>
      <div>
        <h2 className="text-base font-semibold wrap-anywhere">{name}</h2>
        <p className="text-muted mt-1 text-xs">{t("inspector.how")}</p>
      </div>
      <Findings {...props} />
      <Offer
        label={t("inspector.goTo")}
        choices={design.nodes.map(({ id }) => plainly(id))}
        onPick={props.goTo}
      />
      <Line name="title" />
      <Prose name="description" />
      <Amount name="budget_usd" />
      <Amount name="budget_tokens" hint={t("hint.budget")} />
      <OtherFields known={KNOWN} />
      <div className="flex flex-wrap gap-2">
        <button type="button" className="btn btn-sm" onClick={() => setCopying(true)}>
          {t("action.copy")}
        </button>
        {revert && (
          <button type="button" className="btn btn-sm" onClick={revert}>
            {t("action.revert")}
          </button>
        )}
      </div>
      {isCopying && (
        <NewDialog
          title={t("action.copy")}
          from={{ name, document: text }}
          onClose={() => setCopying(false)}
        />
      )}
    </SubjectContext>
  );
}
