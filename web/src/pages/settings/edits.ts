import type { Schemas } from "../../api/client";

export type Settings = Schemas["Settings"];
export type Agent = Schemas["ListedAgent"];
export type Mistake = Schemas["Mistake"];
export type Value = Settings["values"][string];
export type Values = Partial<Record<string, Value>>;

/** Each field that the person has changed, with what it was before that. Null takes it out. */
export type Edits = Record<string, { value: Value | null; was: Value | undefined }>;

function same(one?: Value | null, other?: Value | null) {
  const plain = (value?: Value | null) => String(Array.isArray(value) ? value.toSorted() : value);
  return plain(one ?? "") === plain(other ?? "");
}

export function without(edits: Edits, fields: string[]): Edits {
  return Object.fromEntries(Object.entries(edits).filter(([field]) => !fields.includes(field)));
}

/** Notes a change. One that puts a field back as it is saved is no change. */
export function edited(
  edits: Edits,
  field: string,
  value: Value | null,
  saved?: Value,
  usual?: Value,
) {
  const unchanged = typeof value === "string" ? saved : (saved ?? usual); // A blank is the usual.
  if (value !== null && same(value, unchanged)) return without(edits, [field]);
  return { ...edits, [field]: { value, was: field in edits ? edits[field]?.was : saved } };
}

/** Names the edited fields that have since been changed elsewhere too. */
export function clashes(edits: Edits, saved: Values) {
  return Object.entries(edits)
    .filter(([field, { value, was }]) => !same(was, saved[field]) && !same(value, saved[field]))
    .map(([field]) => field);
}

/** Lets the edits stand over what is saved now. */
export function insisted(edits: Edits, saved: Values): Edits {
  return Object.fromEntries(
    Object.entries(edits).map(([field, { value }]) => [field, { value, was: saved[field] }]),
  );
}

export function changes(edits: Edits) {
  return Object.fromEntries(Object.entries(edits).map(([field, { value }]) => [field, value]));
}

/** Finds an agent as it is now, unless its place in the config has come to be another's. */
export function current(settings: Settings, opened: Agent) {
  return settings.agents.find(({ index, name }) => index === opened.index && name === opened.name);
}
