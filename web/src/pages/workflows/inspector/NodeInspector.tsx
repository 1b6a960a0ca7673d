import { Trash2, X } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import type { Editing } from "../canvas/Canvas";
import type { Marks } from "../canvas/elements";
import { KindIcon } from "../canvas/kinds";
import { type Design, type DesignNode, find, kindOf } from "../design/document";
import { rename, update } from "../design/edits";
import { downstream } from "../design/references";
import type { DraftState } from "../editor/useDraft";
import { IconButton } from "../parts";
import { Field, Findings, type Subject, SubjectContext } from "./Field";
import { FORMS } from "./forms";
import { Links } from "./Links";
import { OtherFields } from "./OtherFields";

interface IdProps {
  design: Design;
  id: string;
  onRename: (id: string) => void;
}

/** Renames a node on Enter or on leaving the box, since half an id may be another node's. */
function IdField({ design, id, onRename }: IdProps) {
  const { t } = useTranslation("workflows");
  const [typed, setTyped] = useState<string>();
  const wanted = typed?.trim() ?? id;
  const isTaken = wanted !== id && find(design, wanted) !== undefined;
  function commit() {
    if (wanted && wanted !== id && !isTaken) onRename(wanted);
    setTyped(undefined);
  }
  return (
    <Field name="id" hint={isTaken ? t("inspector.idTaken") : undefined}>
      {(control) => (
        <input
          {...control}
          aria-invalid={isTaken}
          spellCheck={false}
          className="input input-sm w-full"
          value={typed ?? id}
          onChange={(event) => setTyped(event.target.value)}
          onKeyDown={({ key, nativeEvent }) =>
            key === "Enter" && !nativeEvent.isComposing && commit()
          }
          onBlur={commit}
        />
      )}
    </Field>
  );
}

interface Props {
  draft: DraftState;
  node: DesignNode;
  marks: Marks | undefined;
  editing: Editing;
  select: (ids: string[]) => void;
}

/** Every field of the selected node. */
export function NodeInspector({ draft, node, marks, editing, select }: Props) {
  const { t } = useTranslation("workflows");
  const { design, edit } = draft;
  const kind = kindOf(node);
  const { Form, fields } = FORMS[kind ?? "unknown"];
  const later = downstream(design, node.id);
  const steps = design.nodes.filter((other) => other !== node && kindOf(other) !== "note");
  const earlier = steps.filter(({ id }) => !later.has(id));
  const subject: Subject = {
    values: node,
    marks,
    set: (changes, isTyping) =>
      edit(
        (now) => update(now, node.id, changes),
        isTyping ? `${node.id} ${Object.keys(changes)}` : undefined,
      ),
  };
  function onRename(id: string) {
    edit((now) => rename(now, node.id, id));
    select([id]);
  }
  return (
    <SubjectContext value={subject}>
      <div>
        <div className="flex items-center gap-2">
          <KindIcon kind={kind} />
          <h2 className="grow text-base font-semibold">{t(`kind.${kind ?? "unknown"}`)}</h2>
          <IconButton
            icon={Trash2}
            label={t("inspector.delete")}
            onClick={() => editing.remove([node.id])}
          />
          <IconButton icon={X} label={t("inspector.close")} onClick={() => select([])} />
        </div>
        <div className="text-xs">
          {kind && <p className="text-muted">{t(`does.${kind}`)}</p>}
          {kind && <Findings field="type" />}
        </div>
      </div>
      <IdField design={design} id={node.id} onRename={onRename} />
      {/* Keyed by its place, so that a rename does not take the focus out of the form. */}
      <Form key={design.nodes.indexOf(node)} {...{ draft, node, earlier }} />
      {fields.includes("after") && <Links {...{ node, steps, later, edit }} />}
      <OtherFields known={["id", "type", "x", "y", ...fields]} />
    </SubjectContext>
  );
}
