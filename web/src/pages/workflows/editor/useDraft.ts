/** The design that is being edited: its history, its draft, and how it stands to its file. */

import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useMemo, useRef, useState } from "react";
import { api, got, Problem } from "../../../api/client";
import { queries } from "../../../api/live";
import { type Design, parse } from "../design/document";
import { type History, record, redo, undo } from "../design/history";
import { placed } from "../design/layout";
import { type Draft, dropDraft, keepDraft } from "../drafts";
import { type DesignFile, fileQuery } from "../queries";

interface State {
  history: History<Design>;
  /** Of the file that the changes were made to. */
  version: string;
  /** That file's design, if it is known. */
  saved?: Design;
}

/** Reads a document for the canvas. A design's name is its file's, whatever it says. */
export function opened(name: string, document: string): Design {
  const design = parse(document) as Design;
  return placed(design.name === name ? design : Object.assign({ name }, design, { name }));
}

function firstState(name: string, file: DesignFile, draft: Draft | undefined): State {
  const version = draft?.version ?? file.version;
  const saved = file.document && file.version === version ? opened(name, file.document) : undefined;
  const present = draft ? opened(name, draft.document) : (saved as Design);
  return { version, saved, history: { past: draft && saved ? [saved] : [], present, future: [] } };
}

/** Edits `draft`, or else the document of `first`, which must then have one. */
export function useDraft(name: string, first: DesignFile, draft: Draft | undefined) {
  const query = fileQuery(name);
  const file = useQuery({ ...query, refetchInterval: false, staleTime: Infinity }).data ?? first;
  const [state, setState] = useState(() => firstState(name, first, draft));
  const { history, version, saved } = state;
  const text = useMemo(() => JSON.stringify(history.present), [history.present]);
  const isChanged = text !== useMemo(() => JSON.stringify(saved), [saved]);

  const saving = useMutation({
    async mutationFn() {
      const body = { text, version };
      const params = { path: { name } };
      const now = await got(api.PUT("/api/workflows/designs/{name}", { params, body }));
      await queries.cancelQueries(query); // An answer on its way may be of the file before.
      queries.setQueryData(query.queryKey, { ...now, document: text, text: "", holds_key: false });
      setState((later) => ({
        history: { ...later.history, group: undefined },
        version: now.version,
        saved: history.present,
      }));
    },
    onError: () => queries.invalidateQueries(query),
  });

  /** Takes the file as it is now. Undo brings the person's own back. */
  function loadFile(document: string) {
    const theirs = opened(name, document);
    const next = isChanged ? record(history, theirs) : { past: [], present: theirs, future: [] };
    setState({ history: next, version: file.version, saved: theirs });
  }

  const isOutdated = file.version !== version && !saving.isPending;
  if (isOutdated && !isChanged && file.document) loadFile(file.document);

  const wasChanged = useRef(draft !== undefined); // Otherwise a stored draft is another tab's.
  useEffect(() => {
    const isAtRisk = isChanged && !keepDraft(name, { version, document: text });
    if (!isChanged && wasChanged.current) dropDraft(name);
    wasChanged.current = isChanged;
    if (!isAtRisk) return;
    const warn = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [name, version, text, isChanged]);

  const step = (change: (history: History<Design>) => History<Design>) =>
    setState((now) => ({ ...now, history: change(now.history) }));
  const isConflict = saving.error instanceof Problem && saving.error.code === "changed";
  return {
    ...{ name, file, version, text, isChanged, isOutdated, loadFile },
    design: history.present,
    edit: (change: (design: Design) => Design, group?: string) =>
      step((now) => record(now, change(now.present), group)),
    undo: history.past.length > 0 ? () => step(undo) : undefined,
    redo: history.future.length > 0 ? () => step(redo) : undefined,
    revert: saved && isChanged ? () => step((now) => record(now, saved)) : undefined,
    /** Goes on as a new workflow, once the file has been deleted. */
    keepAsNew: () => setState({ history, version: "" }),
    save: (onSuccess?: () => void) => saving.mutate(undefined, { onSuccess }),
    isSaving: saving.isPending,
    saveError: isConflict ? null : saving.error,
  };
}

export type DraftState = ReturnType<typeof useDraft>;
export type Edit = DraftState["edit"];
