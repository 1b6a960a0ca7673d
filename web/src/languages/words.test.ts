import { describe, expect, test } from "vitest";

const files = import.meta.glob<object>("../**/{en,zh}.json", { import: "default", eager: true });
// Chinese writes these as English does.
const NAMES = /Chips|Hermes|chips-hermes|AGENTS\.md|JSON( Schema)?|PID|URL|Git|English/g;
const PLACEHOLDER = /\{\{\s*(\w+)[^}]*\}\}/g;

function flat(words: object, prefix = ""): [string, string][] {
  return Object.entries(words).flatMap(([key, value]) =>
    typeof value === "string" ? [[prefix + key, value]] : flat(value, `${prefix}${key}.`),
  );
}

function placeholders(text: string) {
  return new Set([...text.matchAll(PLACEHOLDER)].map((match) => match[1]));
}

describe.each(Object.keys(files).filter((path) => path.endsWith("en.json")))("%s", (path) => {
  // Chinese has no singular.
  const english = new Map(flat(files[path] ?? {}).filter(([key]) => !key.endsWith("_one")));
  const chinese = new Map(flat(files[path.replace("en.json", "zh.json")] ?? {}));

  test("Chinese has the same keys", () => {
    expect([...chinese.keys()].sort()).toEqual([...english.keys()].sort());
  });

  test("no Chinese string is empty or left in English", () => {
    const untranslated = [...chinese].filter(([, text]) => {
      const words = text.replace(PLACEHOLDER, "").replace(NAMES, "");
      return !text || (/[a-z]{2}/i.test(words) && !/\p{Script=Han}/u.test(words));
    });
    expect(untranslated).toEqual([]);
  });

  test("both have the same placeholders", () => {
    for (const [key, text] of english) {
      expect(placeholders(chinese.get(key) ?? ""), key).toEqual(placeholders(text));
    }
  });
});
