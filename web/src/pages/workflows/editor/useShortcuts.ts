import { useEffect, useEffectEvent } from "react";

type Actions = Record<"save" | "undo" | "redo", (() => void) | undefined>;

/** Binds Ctrl or ⌘ with S, Z and Y. A text field keeps its own undo, and a dialog all keys. */
export function useShortcuts({ save, undo, redo }: Actions) {
  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const within = (selector: string) =>
      event.target instanceof Element && event.target.closest(selector);
    if (!(event.ctrlKey || event.metaKey) || event.altKey || within("dialog")) return;
    const key = event.key.toLowerCase();
    if (key === "s") {
      event.preventDefault();
      save?.();
    } else if ((key === "z" || key === "y") && !within("input, textarea")) {
      event.preventDefault();
      (key === "y" || event.shiftKey ? redo : undo)?.();
    }
  });
  useEffect(() => {
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
}
