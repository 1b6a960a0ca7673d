import { Braces, Download, Network, Redo2, Undo2 } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Dialog } from "../../../ui/Dialog";
import { DRAGGED_KIND } from "../canvas/Canvas";
import { KindIcon } from "../canvas/kinds";
import { useView } from "../canvas/view";
import { asFile, type Design, type Kind, kindOf, KINDS, MOST_NODES } from "../design/document";
import { tidy } from "../design/layout";
import { IconButton } from "../parts";
import { Source } from "./Source";
import { type DraftState, opened } from "./useDraft";

function download(name: string, design: Design) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([asFile(design)], { type: "application/json" }));
  link.download = `${name}.json`;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** The nodes that can be added, and the tools that act on the whole design. */
export function Toolbar({ draft, onAdd }: { draft: DraftState; onAdd: (kind: Kind) => void }) {
  const { t } = useTranslation("workflows");
  const view = useView();
  const [showsSource, setShowsSource] = useState(false);
  const { name, design, undo, redo } = draft;
  const hasTrigger = design.nodes.some((node) => kindOf(node) === "trigger");
  const isFull = design.nodes.length >= MOST_NODES;

  function replace(next: Design) {
    draft.edit(() => next);
    view.open(next);
    setShowsSource(false);
  }

  return (
    <div className="border-base-300 bg-base-100 flex flex-wrap items-center justify-between gap-1 border-b px-2 py-1.5">
      <div className="flex flex-wrap items-center">
        {KINDS.filter((kind) => kind !== "trigger" || !hasTrigger).map((kind) => (
          <button
            key={kind}
            type="button"
            draggable={!isFull}
            disabled={isFull}
            aria-label={t("editor.add", { kind: t(`kind.${kind}`) })}
            title={t(`does.${kind}`)}
            className="btn btn-ghost btn-sm gap-1.5 px-1.5 font-medium"
            onClick={() => onAdd(kind)}
            onDragStart={(event) => event.dataTransfer.setData(DRAGGED_KIND, kind)}
          >
            <KindIcon kind={kind} />
            <span className="max-sm:hidden">{t(`kind.${kind}`)}</span>
          </button>
        ))}
        {isFull && (
          <span className="text-muted text-xs">{t("why.full", { most: MOST_NODES })}</span>
        )}
      </div>
      <div className="flex">
        <IconButton
          icon={Undo2}
          label={t("editor.undo")}
          disabled={!undo}
          onClick={() => undo?.()}
        />
        <IconButton
          icon={Redo2}
          label={t("editor.redo")}
          disabled={!redo}
          onClick={() => redo?.()}
        />
        <IconButton icon={Network} label={t("editor.tidy")} onClick={() => replace(tidy(design))} />
        <IconButton icon={Braces} label={t("editor.source")} onClick={() => setShowsSource(true)} />
        <IconButton
          icon={Download}
          label={t("editor.export")}
          onClick={() => download(name, design)}
        />
      </div>
      {showsSource && (
        <Dialog title={t("editor.source")} onClose={() => setShowsSource(false)}>
          <Source
            name={name}
            text={asFile(design)}
            onRead={(read) => replace(opened(name, read))}
          />
        </Dialog>
      )}
    </div>
  );
}
