import { useState } from "react";
import { useTranslation } from "react-i18next";
import type { Editing } from "../canvas/Canvas";
import { useView } from "../canvas/view";
import { type Design, find, kindOf } from "../design/document";
import * as edits from "../design/edits";
import { below, freePlace } from "../design/layout";
import type { Edit } from "./useDraft";

/** Carries out what is done on the canvas, and says why if it refuses. */
export function useEditing(design: Design, edit: Edit) {
  const { t } = useTranslation("workflows");
  const view = useView();
  const [selected, select] = useState<string[]>([]);
  const [refused, setRefused] = useState<{ design: Design; why: string }>();
  const node = selected.length === 1 ? find(design, selected[0]) : undefined;

  const editing: Editing = {
    /** A step that is not dropped at a place comes after the selected one. */
    add(kind, at) {
      const id = edits.freeId(design, kind === "trigger" ? "start" : kind);
      const canFollow = !at && kind !== "note" && kind !== "trigger";
      const parent = canFollow && node && kindOf(node) !== "note" ? node : undefined;
      const place = at ?? freePlace(design, below(parent) ?? view.middle());
      edit((now) => {
        const added = edits.add(now, id, kind, place);
        return parent ? edits.connect(added, { from: parent.id, to: id }) : added;
      });
      select([id]);
      if (!at) view.reveal(place);
    },
    move(places, byKey) {
      edit((now) => edits.move(now, places), byKey ? `move ${[...places.keys()]}` : undefined);
    },
    connect(link, outcome) {
      if (edits.makesLoop(design, link)) setRefused({ design, why: t("canvas.loop", link) });
      else edit((now) => edits.connect(now, link, outcome));
    },
    remove(ids, links = []) {
      edit((now) => links.reduce(edits.cut, edits.remove(now, ids)));
      select((now) => now.filter((id) => !ids.includes(id)));
    },
  };
  const refusal = refused?.design === design ? refused.why : undefined;
  return { editing, selected, select, node, refusal };
}
