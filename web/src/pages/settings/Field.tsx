import { useId } from "react";
import { useTranslation } from "react-i18next";
import { Diagnostic } from "../../ui/Diagnostic";
import { Choices, type Control, Text } from "./controls";
import type { Form } from "./useForm";
import { type Scope, useFieldWords } from "./words";

export interface Spec {
  kind: string;
  choices?: string[];
}

interface Props {
  form: Form;
  scope: Scope;
  field: string;
  spec: Spec;
  suggestions?: string[];
}

/** One field: its name and meaning, its control, and whatever is wrong with it. */
export function Field({ form, scope, field, spec, suggestions }: Props) {
  const { t } = useTranslation("settings");
  const words = useFieldWords(scope);
  const id = useId();
  const mistake = form.mistakes.find((one) => one.field === field);
  const isWrongInFile = !!mistake && form.inFile.includes(mistake);
  const control: Control = {
    id,
    disabled: form.isLocked,
    "aria-invalid": !!mistake,
    "aria-describedby": `${id}-hint ${id}-mistake`,
  };
  const value = form.value(field);
  const usual = isWrongInFile ? undefined : form.defaults[field];
  const set = form.set.bind(null, field);

  function input() {
    if (spec.kind === "switch") {
      return (
        <input
          {...control}
          type="checkbox"
          role="switch"
          className="toggle toggle-primary toggle-sm"
          checked={!!(value ?? usual)}
          onChange={(event) => set(event.target.checked)}
        />
      );
    }
    if (spec.choices) {
      const inverted = spec.kind === "features";
      return (
        <Choices
          control={control}
          choices={spec.choices}
          name={inverted ? words.feature : words.choice}
          inverted={inverted}
          listed={(value ?? usual ?? []) as string[]}
          onChange={set}
        />
      );
    }
    return (
      <Text
        control={control}
        value={String(value ?? "")}
        usual={String(usual ?? "")}
        isFolder={spec.kind === "folder"}
        suggestions={suggestions}
        onChange={set}
      />
    );
  }

  return (
    <div className="grid gap-x-8 gap-y-2 @2xl:grid-cols-[2fr_3fr]">
      <div>
        <label id={`${id}-label`} htmlFor={id} className="font-medium">
          {words.label(field)}
        </label>
        <p id={`${id}-hint`} className="text-muted mt-0.5 text-xs leading-relaxed">
          {words.hint(field)}
        </p>
      </div>
      <div className="min-w-0">
        {input()}
        <div
          id={`${id}-mistake`}
          aria-live="polite"
          className="text-error text-xs wrap-anywhere *:mt-1.5"
        >
          {isWrongInFile && <p>{t("wrongInFile")}</p>}
          {mistake && <Diagnostic className="">{`${mistake.cause} ${mistake.fix}`}</Diagnostic>}
        </div>
        {isWrongInFile && (
          <button
            type="button"
            className="btn btn-xs mt-2"
            disabled={form.isLocked}
            onClick={() => set(null)}
          >
            {t("useDefault")}
          </button>
        )}
      </div>
    </div>
  );
}
