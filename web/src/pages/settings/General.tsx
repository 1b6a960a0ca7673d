import { useTranslation } from "react-i18next";
import { Card } from "../../ui/layout";
import { Field, type Spec } from "./Field";
import { config } from "./fields.json";
import { SaveTrouble, StrayFields } from "./FormTrouble";
import { Notice } from "./Notice";
import { UptakeLine } from "./Uptake";
import type { Form } from "./useForm";
import { useFieldWords } from "./words";

const SECTIONS: Record<string, Record<string, Spec>> = config;
const KNOWN = Object.values(SECTIONS).flatMap(Object.keys);

export function General({ form }: { form: Form }) {
  const { t } = useTranslation(["settings", "common"]);
  const words = useFieldWords("config");
  const allow = form.value("allow");
  const { isPending, data } = form.saving;
  return (
    <form
      className="@container flex flex-col gap-5 [&_:is(input,button)]:scroll-my-32"
      onSubmit={(event) => {
        event.preventDefault();
        if (form.isEdited) form.save(event.currentTarget);
      }}
    >
      <StrayFields form={form} known={KNOWN} />
      {Object.entries(SECTIONS).map(([section, fields]) => (
        <Card key={section} title={words.section(section)}>
          {Object.entries(fields).map(([field, spec]) => (
            <Field key={field} form={form} scope="config" field={field} spec={spec} />
          ))}
          {"allow" in fields && Array.isArray(allow) && allow.includes("guest") && (
            <Notice tone="warn" title={t("guests")} />
          )}
        </Card>
      ))}
      {(form.isEdited || form.isJustSaved) && (
        <div className="rounded-box border-primary/50 bg-base-100 sticky bottom-4 z-10 flex flex-col gap-3 border p-3 shadow-lg">
          <SaveTrouble form={form} scope="config" known={KNOWN} />
          <div className="flex flex-wrap items-center justify-end gap-2">
            <p role="status" className="me-auto min-w-0 ps-1">
              {form.isEdited ? t(data?.mistakes.length ? "notSaved" : "unsaved") : <UptakeLine />}
            </p>
            <button type="button" className="btn btn-sm" onClick={form.discard}>
              {t(form.isEdited ? "discard" : "common:action.close")}
            </button>
            <button
              className="btn btn-primary btn-sm"
              aria-disabled={!form.isEdited || isPending || form.clashing.length > 0}
            >
              {t("common:action.save")}
            </button>
          </div>
        </div>
      )}
    </form>
  );
}
