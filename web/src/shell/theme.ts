import { useSyncExternalStore } from "react";

const CHOICE = "theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();

function theme() {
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

export function chooseTheme(name: "light" | "dark") {
  localStorage.setItem(CHOICE, name);
  apply();
}

export function useTheme() {
  return useSyncExternalStore(subscribe, theme);
}
