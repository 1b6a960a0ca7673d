import { useTranslation } from "react-i18next";

export type Scope = "config" | "agent";

/** Gives the words of what fields.json names. A test of the routes sees that each is there. */
export function useFieldWords(scope: Scope) {
  const { t } = useTranslation("settings");
  const words = (key: string) => t(key as "hint");
  return {
    label: (field: string) => words(`${scope}.${field}.label`),
    hint: (field: string) => words(`${scope}.${field}.hint`),
    choice: (choice: string) => words(`choices.${choice}`),
    feature: (feature: string) => words(`features.${feature}`),
    section: (section: string) => words(`sections.${section}`),
  };
}
