/** What every field of the inspector has: its value, its label, and what is wrong with it. */

import { createContext, type ReactNode, use, useId } from "react";
import { useTranslation } from "react-i18next";
import type { Marks } from "../canvas/elements";
import type { Fields } from "../design/document";
import type words from "../en.json";
import { Finding } from "../Finding";

export type FieldName = keyof (typeof words)["field"];

/** The node or the design whose fields are shown. */
export interface Subject {
  values: Fields;
  marks: Marks | undefined;
  /** `isTyping` makes a run of changes to one field a single step of undo. */
  set: (changes: Fields, isTyping?: boolean) => void;
}

export const SubjectContext = createContext<Subject>({ values: {}, marks: {}, set: () => {} });

export function useField(name: FieldName) {
  const { values, set } = use(SubjectContext);
  const change = (value: unknown, isTyping = false) => set({ [name]: value }, isTyping);
  return [values[name], change] as const;
}

export function Findings({ field }: { field: string }) {
  const { values, marks } = use(SubjectContext);
  return (["defects", "warnings"] as const).map((kind) =>
    marks?.[kind]
      ?.filter((finding) => finding.field === field)
      .map((finding, index) => (
        <p key={index} className="wrap-anywhere">
          <Finding finding={finding} within={values} isWarning={kind === "warnings"} isAtField />
        </p>
      )),
  );
}

interface Props {
  name: FieldName;
  hint?: string;
  /** Draws the control, which spreads what it is given. */
  children: (control: {
    id: string;
    "aria-describedby": string;
    "aria-invalid": boolean;
  }) => ReactNode;
}

export function Field({ name, hint, children }: Props) {
  const { t } = useTranslation("workflows");
  const id = useId();
  const isWrong = use(SubjectContext).marks?.defects?.some(({ field }) => field === name) ?? false;
  return (
    <div className="flex min-w-0 flex-col gap-1">
      <label htmlFor={id} className="font-medium">
        {t(`field.${name}`)}
      </label>
      {children({ id, "aria-describedby": `${id}-about`, "aria-invalid": isWrong })}
      <div id={`${id}-about`} className="text-xs empty:hidden">
        <Findings field={name} />
        {hint && <p className="text-muted">{hint}</p>}
      </div>
    </div>
  );
}
