import { useId, useState } from "react";
import { useTranslation } from "react-i18next";
import { Dialog } from "../../ui/Dialog";
import { type Agent, current, type Settings } from "./edits";
import { Field, type Spec } from "./Field";
import { agent as sections } from "./fields.json";
import { SaveTrouble, StrayFields } from "./FormTrouble";
import { Notice } from "./Notice";
import { useForm } from "./useForm";

const ADVANCED = Object.keys(sections.advanced);
const KNOWN = [...Object.keys(sections.usual), ...ADVANCED];
const DEFAULTS = { profile: "default" };

interface Props {
  settings: Settings;
  /** The agent to edit. With none, one is added. */
  opened?: Agent;
  onClose: (warning?: string) => void;
}

export function AgentDialog({ settings, opened, onClose }: Props) {
  const { t } = useTranslation(["settings", "common"]);
  const id = useId();
  const now = opened && current(settings, opened);
  const saved = (now ?? opened)?.values ?? {};
  const form = useForm(settings, opened?.index ?? "new", saved, DEFAULTS);
  const { isPending } = form.saving;
  const isGone = !!opened && !now && !isPending;
  const becomesAnother = ["name", "profile"].some((field) => form.value(field) !== saved[field]);
  const [isUnfolded, setIsUnfolded] = useState(ADVANCED.some((field) => field in saved));
  const hasAdvancedMistake = form.mistakes.some(({ field }) => ADVANCED.includes(field));
  const fields = (specs: Record<string, Spec>) =>
    Object.entries(specs).map(([field, spec]) => (
      <Field
        key={field}
        form={form}
        scope="agent"
        field={field}
        spec={spec}
        suggestions={field === "profile" ? settings.profiles : undefined}
      />
    ));
  return (
    <Dialog
      title={opened ? t("agents.editNamed", { name: opened.name }) : t("agents.add")}
      onClose={() => onClose()}
      actions={
        <button
          form={id}
          className="btn btn-primary btn-sm"
          disabled={isGone}
          aria-disabled={isPending}
        >
          {isPending && <span aria-hidden className="loading loading-spinner size-3.5" />}
          {t("common:action.save")}
        </button>
      }
    >
      <form
        id={id}
        className="@container flex flex-col gap-4"
        onSubmit={(event) => {
          event.preventDefault();
          if (opened && !form.isEdited) onClose();
          else if (!isGone) form.save(event.currentTarget, onClose);
        }}
      >
        <StrayFields form={form} known={KNOWN} />
        {fields(sections.usual)}
        {opened?.id && becomesAnother && <Notice tone="warn" title={t("agents.becomesAnother")} />}
        <details
          open={isUnfolded || hasAdvancedMistake}
          onToggle={(event) => setIsUnfolded(event.currentTarget.open)}
        >
          <summary className="cursor-pointer font-medium">{t("agents.advanced")}</summary>
          <div className="mt-4 flex flex-col gap-4">{fields(sections.advanced)}</div>
        </details>
        {isGone && <Notice tone="warn" title={t("agents.gone")} />}
        <SaveTrouble form={form} scope="agent" known={KNOWN} />
      </form>
    </Dialog>
  );
}
