/** Undo and redo. */

export interface History<T> {
  past: readonly T[];
  present: T;
  future: readonly T[];
  /** Changes in a row that share a group, such as the letters typed in one field, are one. */
  group?: string;
}

const LONGEST = 200;

export function record<T>(history: History<T>, present: T, group?: string): History<T> {
  const joins = group !== undefined && group === history.group;
  const past = joins ? history.past : [...history.past, history.present].slice(-LONGEST);
  return { past, present, future: [], group };
}

export function undo<T>(history: History<T>): History<T> {
  const { past, present, future } = history;
  const last = past.at(-1);
  if (last === undefined) return history;
  return { past: past.slice(0, -1), present: last, future: [present, ...future] };
}

export function redo<T>(history: History<T>): History<T> {
  const [next, ...future] = history.future;
  if (next === undefined) return history;
  return { past: [...history.past, history.present], present: next, future };
}
