/** A design as its file has it. Any field may hold anything, and one that is not known is kept. */

export type Fields = Readonly<Record<string, unknown>>;
export type DesignNode = Fields & { readonly id: string };
export type Design = Fields & { readonly nodes: readonly DesignNode[] };
export type Point = { x: number; y: number };

export const KINDS = ["trigger", "agent", "condition", "approval", "output", "note"] as const;
export type Kind = (typeof KINDS)[number];
export const MOST_NODES = 500;
export const NAME = /^[a-z0-9][a-z0-9_.-]{0,63}$/;

const exact = JSON as { rawJSON?: (text: string) => unknown };

/** Parses JSON. A whole number too long for JavaScript, such as a chat's id, keeps its digits. */
export function parse(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value: unknown, context?: { source?: string }) => {
    const isTooLong = Number.isInteger(value) && !Number.isSafeInteger(value);
    return isTooLong && context?.source && exact.rawJSON ? exact.rawJSON(context.source) : value;
  });
}

export function asFile(design: Design) {
  return JSON.stringify(design, null, 2) + "\n";
}

export function textOf(value: unknown): string {
  if (value === undefined || value === null) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function textsOf(value: unknown): string[] {
  const listed: unknown[] = Array.isArray(value) ? value : [];
  return [...new Set(listed.filter((one) => typeof one === "string"))];
}

export function pairsOf(value: unknown) {
  const isObject = value && typeof value === "object" && !Array.isArray(value);
  return new Map<string, unknown>(isObject ? Object.entries(value) : []);
}

/** Reads one of a field's fixed words, which a file may have in any case. */
export function wordOf(value: unknown) {
  return textOf(value).trim().toLowerCase();
}

export function kindOf(node: DesignNode): Kind | undefined {
  const written = wordOf(node.type);
  return KINDS.find((kind) => kind === written);
}

export function find(design: Design, id: string | undefined) {
  return design.nodes.find((node) => node.id === id);
}

/** Lists an approval's answers. `no` is always among them. */
export function answersOf(node: DesignNode) {
  const options = textsOf(node.options);
  if (options.length === 0) return ["yes", "no"];
  return options.some((option) => wordOf(option) === "no") ? options : [...options, "no"];
}

/** Changes fields, and takes out each that becomes empty. */
export function withFields<T extends Fields>(given: T, changes: Fields): T {
  const entries = Object.entries({ ...given, ...changes });
  const kept = entries.filter(([name, value]) => !Object.hasOwn(changes, name) || isSet(value));
  return Object.fromEntries(kept) as T;
}

function isSet(value: unknown) {
  if (typeof value === "object" && value !== null) return Object.keys(value).length > 0;
  return value !== undefined && value !== "";
}
