import { Panel } from "@xyflow/react";
import { Play } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { Badge } from "../../../ui/Badge";
import { Canvas } from "../canvas/Canvas";
import { useView } from "../canvas/view";
import { find, textOf } from "../design/document";
import { placeOf } from "../design/layout";
import type { Draft } from "../drafts";
import { DesignInspector } from "../inspector/DesignInspector";
import { NodeInspector } from "../inspector/NodeInspector";
import { DESIGNS, runsOf } from "../paths";
import { type DesignFile, useCannotRun } from "../queries";
import { focusAside, Stage } from "../Stage";
import { StartDialog } from "../StartDialog";
import { Notices } from "./Notices";
import { Toolbar } from "./Toolbar";
import { useDraft } from "./useDraft";
import { useEditing } from "./useEditing";
import { useShortcuts } from "./useShortcuts";
import { useVerdict } from "./useVerdict";

interface Props {
  name: string;
  first: DesignFile;
  draft: Draft | undefined;
  onGiveUp: () => void;
}

/** The canvas of a design, with its tools and its inspector. */
export function Workbench({ name, first, onGiveUp, ...given }: Props) {
  const { t } = useTranslation("workflows");
  const view = useView();
  const draft = useDraft(name, first, given.draft);
  const { design, edit, isChanged, isOutdated } = draft;
  const { marks, defects, isCurrent } = useVerdict(name, draft.text);
  const { editing, selected, select, node, refusal } = useEditing(design, edit);
  const [isStarting, setStarting] = useState(false);
  const cannotRun = useCannotRun();

  const isSound = !isOutdated && !draft.isSaving && !(defects > 0 && isCurrent);
  const save = isChanged && isSound ? () => draft.save() : undefined;
  useShortcuts({ save, undo: draft.undo, redo: draft.redo });

  function goTo(id: string) {
    const found = find(design, id);
    select(found ? [id] : []);
    view.reveal(found && placeOf(found));
    focusAside();
  }

  return (
    <Stage
      back={{ href: DESIGNS, label: t("editor.back") }}
      title={textOf(design.title) || name}
      state={
        <Badge tone={isChanged ? "warn" : "good"}>
          {t(isChanged ? "editor.unsaved" : "editor.saved")}
        </Badge>
      }
      reason={
        <>
          {cannotRun && <span className="text-muted text-xs">{cannotRun}</span>}
          {defects > 0 && (
            <button
              type="button"
              className="btn btn-ghost btn-sm text-error"
              onClick={() => goTo("")}
            >
              {t("editor.defects", { count: defects })}
            </button>
          )}
        </>
      }
      actions={
        <>
          <Link href={runsOf(name)} className="btn btn-ghost btn-sm">
            {t("tab.runs")}
          </Link>
          <button type="button" className="btn btn-sm" disabled={!save} onClick={save}>
            {t("action.save")}
          </button>
          <button
            type="button"
            className="btn btn-primary btn-sm"
            disabled={!isSound || !!cannotRun}
            onClick={() => (isChanged ? draft.save(() => setStarting(true)) : setStarting(true))}
          >
            <Play aria-hidden className="size-3.5" />
            {t(isChanged ? "action.saveAndRun" : "action.run")}
          </button>
        </>
      }
      notices={<Notices draft={draft} onGiveUp={onGiveUp} />}
      subject={node && design.nodes.indexOf(node)}
      asideLabel={t("inspector.name")}
      aside={
        node ? (
          <NodeInspector {...{ draft, node, editing, select }} marks={marks.get(node.id)} />
        ) : (
          <DesignInspector {...{ draft, marks, goTo }} />
        )
      }
    >
      <Toolbar draft={draft} onAdd={editing.add} />
      <Canvas {...{ design, marks, selected, editing }} onSelect={select}>
        {refusal && (
          <Panel
            position="top-center"
            role="alert"
            className="alert alert-warning w-max max-w-[90%] py-2"
          >
            {refusal}
          </Panel>
        )}
      </Canvas>
      {isStarting && (
        <StartDialog name={name} version={draft.version} onClose={() => setStarting(false)} />
      )}
    </Stage>
  );
}
