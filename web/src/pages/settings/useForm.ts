import { keepPreviousData, useQuery, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import { api, got, type Schemas } from "../../api/client";
import { changes, clashes, edited, type Edits, insisted, without } from "./edits";
import type { Settings, Value, Values } from "./edits";
import { useChange, useSettled } from "./queries";
import { useUnsaved } from "./unsaved";

type Owner = Schemas["ConfigEdit"]["agent"];

function showMistake(form: HTMLFormElement) {
  const control = form.querySelector<HTMLElement>("[aria-invalid=true]");
  control?.focus();
  control?.scrollIntoView({ block: "center" });
}

export type Form = ReturnType<typeof useForm>;

/** Holds the unsaved edits of the config's fields, or of an agent's, and checks and saves them. */
export function useForm(settings: Settings, agent: Owner, saved: Values, defaults: Values = {}) {
  // An agent's edits end with their dialog, and the config's outlast the page.
  const [inDialog, onPage] = [useState<Edits>({}), useUnsaved<Edits>("config")];
  const [edits, setEdits] = agent === null ? onPage : inDialog;
  const [savedAs, setSavedAs] = useState<string>();
  const queries = useQueryClient();
  const isEdited = Object.keys(edits).length > 0;
  const body = (of: Edits) => ({ revision: settings.revision, agent, fields: changes(of) });
  const settled = useSettled(edits);
  const checked = useQuery({
    queryKey: ["settings check", body(settled)],
    queryFn: () => got(api.POST("/api/settings/check", { body: body(settled) })),
    enabled: isEdited && Object.keys(settled).length > 0,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const saving = useChange(
    (of: Edits) => got(api.POST("/api/settings/save", { body: body(of) })),
    ({ mistakes }, sent) => {
      if (mistakes.length) return;
      // What was typed while it was being saved stays.
      setEdits((now) =>
        without(
          now,
          Object.keys(now).filter((one) => now[one] === sent[one]),
        ),
      );
    },
  );

  function change(to: Edits) {
    setEdits(() => to);
    setSavedAs(undefined);
    if (!saving.isPending) saving.reset();
  }

  const own = settings.mistakes.filter((one) => one.agent === agent);
  const isWrong = (field: string) => own.some((one) => one.field === field);
  const inFile = own.filter((one) => !(one.field in edits));
  const found = saving.data?.mistakes ?? (isEdited ? checked.data?.mistakes : undefined) ?? [];
  const clashing = clashes(edits, saved);
  return {
    defaults,
    isEdited,
    isJustSaved: savedAs === settings.revision,
    isLocked: settings.read_only,
    inFile,
    mistakes: [...found, ...inFile],
    clashing,
    saving,
    value: (field: string) => (field in edits ? edits[field]?.value : saved[field]) ?? undefined,
    set: (field: string, value: Value | null) =>
      change(
        edited(edits, field, value, saved[field], isWrong(field) ? undefined : defaults[field]),
      ),
    discard: () => change({}),
    keepMine: () => change(insisted(edits, saved)),
    takeTheirs: () => change(without(edits, clashing)),
    save(element: HTMLFormElement, then?: (warning: string) => void) {
      if (saving.isPending || clashing.length) return;
      saving.mutate(edits, {
        onSuccess({ mistakes, warning }) {
          if (mistakes.length) {
            setTimeout(() => requestAnimationFrame(() => showMistake(element))); // Once it is drawn.
            return;
          }
          setSavedAs(queries.getQueryData<Settings>(["settings"])?.revision);
          then?.(warning);
        },
      });
    },
  };
}
