/** Designs with unsaved changes, kept in the browser so that they outlast a reload. */

export interface Draft {
  /** Of the file that it was made from. Empty for a new workflow. */
  version: string;
  document: string;
}

const PREFIX = "workflow-draft:";
const withNoRoom = new Map<string, Draft>();

export function readDraft(name: string): Draft | undefined {
  const stored = localStorage.getItem(PREFIX + name);
  return withNoRoom.get(name) ?? (stored ? (JSON.parse(stored) as Draft) : undefined);
}

/** Keeps a draft, and says whether it will outlast a reload. */
export function keepDraft(name: string, draft: Draft) {
  try {
    localStorage.setItem(PREFIX + name, JSON.stringify(draft));
    withNoRoom.delete(name);
    return true;
  } catch {
    withNoRoom.set(name, draft);
    return false;
  }
}

export function dropDraft(name: string) {
  localStorage.removeItem(PREFIX + name);
  withNoRoom.delete(name);
}

export function draftNames() {
  const stored = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  return new Set([...stored.map((key) => key.slice(PREFIX.length)), ...withNoRoom.keys()]);
}
