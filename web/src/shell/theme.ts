import { useSyncExternalStore } from "react";

type Theme = "light" | "dark";

const CHOICE = "theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();

function theme(): Theme {
  const chosen = localStorage.getItem(CHOICE) ?? (system.matches ? "dark" : "light");
  return chosen === "dark" ? "dark" : "light";
}

function apply() {
  document.documentElement.dataset.theme = theme();
  listeners.forEach((listener) => listener());
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Follows the system's theme, until the person picks one. */
export function startTheme() {
  system.addEventListener("change", apply);
  apply();
}

export function chooseTheme(name: Theme) {
  localStorage.setItem(CHOICE, name);
  apply();
}

export function useTheme() {
  // Not `theme`: Chromium drops the change event of a query that is read before it is sent.
  return useSyncExternalStore(subscribe, () => document.documentElement.dataset.theme as Theme);
}
