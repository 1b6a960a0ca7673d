import { useTranslation } from "react-i18next";
import { Notice, Refused } from "./Notice";
import type { Form } from "./useForm";
import { type Scope, useFieldWords } from "./words";

/** Lists what the file has that is no field of the form, each with a way to take it out. */
export function StrayFields({ form, known }: { form: Form; known: string[] }) {
  const { t } = useTranslation("settings");
  return form.inFile
    .filter((mistake) => !known.includes(mistake.field))
    .map(({ field, cause, fix, is_unknown }) => (
      <Notice key={field} tone="bad" title={t("stray")} detail={`${cause} ${fix}`}>
        {is_unknown && (
          <button
            type="button"
            className="btn btn-xs"
            disabled={form.isLocked}
            onClick={() => form.set(field, null)}
          >
            {t("takeOut")}
          </button>
        )}
      </Notice>
    ));
}

/** Says what stands in the way of saving: a field that was changed elsewhere, or a refusal. */
export function SaveTrouble({ form, scope, known }: { form: Form; scope: Scope; known: string[] }) {
  const { t } = useTranslation("settings");
  const { label } = useFieldWords(scope);
  const fields = form.clashing.map((field) => (known.includes(field) ? label(field) : field));
  if (!fields.length || form.saving.isPending) return <Refused error={form.saving.error} />;
  return (
    <Notice tone="warn" title={t("clash.title", { fields: fields.join(t("comma")) })}>
      <div className="flex flex-wrap gap-2">
        <button type="button" className="btn btn-xs" onClick={form.takeTheirs}>
          {t("clash.theirs")}
        </button>
        <button type="button" className="btn btn-xs" onClick={form.keepMine}>
          {t("clash.mine")}
        </button>
      </div>
    </Notice>
  );
}
