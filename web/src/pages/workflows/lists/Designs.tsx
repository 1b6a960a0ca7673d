import { useMutation } from "@tanstack/react-query";
import { Play, Plus, Trash2, Upload, Workflow } from "lucide-react";
import { useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { api, got, type Schemas } from "../../../api/client";
import { useIsAway } from "../../../api/live";
import { Badge } from "../../../ui/Badge";
import { Dialog } from "../../../ui/Dialog";
import { Empty, Loading } from "../../../ui/layout";
import { Trouble } from "../../../ui/Trouble";
import { draftNames, dropDraft } from "../drafts";
import { NewDialog } from "../NewDialog";
import { IconButton } from "../parts";
import { editorOf } from "../paths";
import { readUpload, refreshAll, useCannotRun, useDesigns } from "../queries";
import { StartDialog } from "../StartDialog";
import { LIST, Tabs } from "./Tabs";

/** A workflow that is saved, or has a draft, or both. */
type Entry = { name: string; saved?: Schemas["WorkflowSummary"]; hasDraft: boolean };

function DeleteDialog({ entry: { name, saved }, onClose }: { entry: Entry; onClose: () => void }) {
  const { t } = useTranslation("workflows");
  const params = { path: { name } };
  const { mutate, error, isPending } = useMutation({
    async mutationFn() {
      if (saved) await got(api.DELETE("/api/workflows/designs/{name}", { params }));
      dropDraft(name);
      await refreshAll();
      onClose();
    },
  });
  return (
    <Dialog
      title={t("designs.deleteTitle", { name })}
      onClose={onClose}
      actions={
        <button
          type="button"
          className="btn btn-error btn-sm"
          disabled={isPending}
          onClick={() => mutate()}
        >
          {t("action.delete")}
        </button>
      }
    >
      <p>{t(saved ? "designs.deleteSaved" : "designs.deleteDraft")}</p>
      <Trouble error={error} />
    </Dialog>
  );
}

interface RowProps {
  entry: Entry;
  hasBridge: boolean;
  onRun: () => void;
  onDelete: () => void;
}

function Row({ entry: { name, saved, hasDraft }, hasBridge, onRun, onDelete }: RowProps) {
  const { t } = useTranslation("workflows");
  const facts = [saved?.title && name, saved?.valid && t("designs.steps", { count: saved.steps })];
  return (
    <li className="flex items-center gap-2 p-4">
      <div className="min-w-0 grow">
        <div className="flex flex-wrap items-center gap-2">
          <Link
            href={editorOf(name)}
            className="link link-hover text-base font-semibold wrap-anywhere"
          >
            {saved?.title || name}
          </Link>
          {hasDraft && <Badge tone="warn">{t("editor.unsaved")}</Badge>}
          {saved && !saved.valid && <Badge tone="bad">{t("designs.invalid")}</Badge>}
        </div>
        {saved?.description && <p className="line-clamp-2 wrap-anywhere">{saved.description}</p>}
        <p className="text-muted mt-0.5 text-xs wrap-anywhere">
          {facts.filter(Boolean).join(" · ")}
        </p>
      </div>
      <button
        type="button"
        className="btn btn-sm"
        aria-label={t("start.title", { name })}
        disabled={!saved?.valid || !hasBridge}
        onClick={onRun}
      >
        <Play aria-hidden className="size-3.5" />
        {t("action.run")}
      </button>
      <IconButton
        icon={Trash2}
        label={t("designs.delete", { name })}
        disabled={saved && !hasBridge}
        onClick={onDelete}
      />
    </li>
  );
}

export function Designs() {
  const { t } = useTranslation("workflows");
  const { data: designs, error } = useDesigns();
  const cannotRun = useCannotRun();
  const isAway = useIsAway();
  const [isMaking, setMaking] = useState(false);
  const [toRun, setToRun] = useState<Entry["saved"]>();
  const [toDelete, setToDelete] = useState<Entry>();
  const chooser = useRef<HTMLInputElement>(null);
  const upload = useMutation({ mutationFn: readUpload });

  const drafts = draftNames();
  const saved = new Map(designs?.map((design) => [design.name, design]));
  const entries = [...new Set([...saved.keys(), ...drafts])]
    .sort()
    .map((name) => ({ name, saved: saved.get(name), hasDraft: drafts.has(name) }));
  return (
    <Tabs
      current="designs"
      actions={
        <>
          <input
            ref={chooser}
            type="file"
            hidden
            onChange={({ target }) => {
              if (target.files?.[0]) upload.mutate(target.files[0]);
              target.value = "";
            }}
          />
          <button type="button" className="btn btn-sm" onClick={() => chooser.current?.click()}>
            <Upload aria-hidden className="size-4" />
            {t("designs.import")}
          </button>
          <button type="button" className="btn btn-primary btn-sm" onClick={() => setMaking(true)}>
            <Plus aria-hidden className="size-4" />
            {t("new.title")}
          </button>
        </>
      }
    >
      <Trouble error={upload.error ?? error} />
      {!designs && !error && <Loading />}
      {designs && entries.length === 0 && (
        <Empty icon={Workflow} title={t("designs.none")} hint={t("designs.noneHint")} />
      )}
      {designs && entries.length > 0 && (
        <>
          {cannotRun && !isAway && (
            <p className="text-muted">{`${cannotRun} ${t("why.onlyEdit")}`}</p>
          )}
          <ul className={LIST}>
            {entries.map((entry) => (
              <Row
                key={entry.name}
                entry={entry}
                hasBridge={!cannotRun}
                onRun={() => setToRun(entry.saved)}
                onDelete={() => setToDelete(entry)}
              />
            ))}
          </ul>
        </>
      )}
      {isMaking && <NewDialog title={t("new.title")} onClose={() => setMaking(false)} />}
      {upload.data && (
        <NewDialog title={t("designs.import")} from={upload.data} onClose={upload.reset} />
      )}
      {toRun && (
        <StartDialog
          name={toRun.name}
          version={toRun.version}
          onClose={() => setToRun(undefined)}
        />
      )}
      {toDelete && <DeleteDialog entry={toDelete} onClose={() => setToDelete(undefined)} />}
    </Tabs>
  );
}
