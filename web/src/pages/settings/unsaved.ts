/** What was typed and not yet saved. It outlasts a change of tab or page. */

import { useSyncExternalStore } from "react";

type Name = "config" | "workspace" | "instructions";

const kept = new Map<Name, object>();
const listeners = new Set<() => void>();
const NOTHING = {};

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

// Only the config knows an edit from a look around, so only it holds the window open.
addEventListener("beforeunload", (event) => {
  if (Object.keys(kept.get("config") ?? NOTHING).length) event.preventDefault();
});

/** Holds a form's unsaved fields under its name. */
export function useUnsaved<Fields extends object>(name: Name) {
  const read = () => (kept.get(name) ?? NOTHING) as Fields;
  function change(to: (now: Fields) => Fields) {
    kept.set(name, to(read()));
    listeners.forEach((listener) => listener());
  }
  return [useSyncExternalStore(subscribe, read), change] as const;
}
