import js from "@eslint/js";
import i18next from "eslint-plugin-i18next";
import hooks from "eslint-plugin-react-hooks";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

const SPOKEN = ["aria-label", "aria-description", "alt", "title", "placeholder", "label", "hint"];

export default defineConfig(
  { ignores: ["src/api/schema.d.ts"] },
  js.configs.recommended,
  ts.configs.strict,
  hooks.configs.flat.recommended,
  {
    files: ["src/**/*.tsx"],
    plugins: { i18next },
    rules: {
      // Words that a person reads or hears come from the language files.
      "i18next/no-literal-string": [
        "error",
        { mode: "jsx-only", "jsx-attributes": { include: SPOKEN } },
      ],
      "no-restricted-syntax": [
        "error",
        {
          selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']",
          message: "Draw it as text, or with Markdown.",
        },
      ],
    },
  },
);
