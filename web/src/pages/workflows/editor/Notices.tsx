import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Trouble } from "../../../ui/Trouble";
import { dropDraft } from "../drafts";
import { NewDialog } from "../NewDialog";
import { Notice } from "../parts";
import type { DraftState } from "./useDraft";

/** Tells of a file that was changed elsewhere or could not be saved, and offers the ways on. */
export function Notices({ draft, onGiveUp }: { draft: DraftState; onGiveUp: () => void }) {
  const { t } = useTranslation("workflows");
  const [isCopying, setCopying] = useState(false);
  const { name, file, isOutdated } = draft;
  return (
    <>
      {isOutdated && !file.version && (
        <Notice>
          <p className="grow">{t("conflict.deleted")}</p>
          <button type="button" className="btn btn-sm" onClick={draft.keepAsNew}>
            {t("conflict.keep")}
          </button>
          <button type="button" className="btn btn-sm" onClick={onGiveUp}>
            {t("action.discard")}
          </button>
        </Notice>
      )}
      {isOutdated && file.version && (
        <Notice>
          <p className="grow">{t("conflict.changed")}</p>
          <button type="button" className="btn btn-sm" onClick={() => setCopying(true)}>
            {t("conflict.copy")}
          </button>
          <button
            type="button"
            className="btn btn-sm"
            onClick={() => (file.document ? draft.loadFile(file.document) : onGiveUp())}
          >
            {t("conflict.load")}
          </button>
        </Notice>
      )}
      {file.holds_key && <Notice>{t("editor.holdsKey")}</Notice>}
      {draft.saveError && draft.isChanged && (
        <div className="p-2">
          <Trouble error={draft.saveError} />
        </div>
      )}
      {isCopying && (
        <NewDialog
          title={t("conflict.copy")}
          from={{ name, document: draft.text }}
          onMade={() => dropDraft(name)}
          onClose={() => setCopying(false)}
        />
      )}
    </>
  );
}
