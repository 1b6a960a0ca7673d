/** What the page asks the server. */

import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { api, got, Problem, type Schemas } from "../../api/client";
import { LIVE, queries } from "../../api/live";

export type Defect = Schemas["WorkflowDefect"];
export type DesignFile = Schemas["WorkflowFile"];
export type Run = Schemas["WorkflowRun"];
export type Step = Schemas["WorkflowStep"];

// Anyone may change a file, and the pulse does not tell. Looking costs the bridge nothing.
const ON_DISK = { refetchInterval: 700 };
const LARGEST = 2 ** 20;

export function refreshAll() {
  return queries.invalidateQueries({ queryKey: ["workflows"] });
}

export function useDesigns() {
  return useQuery({
    queryKey: ["workflows", "designs"],
    queryFn: () => got(api.GET("/api/workflows/designs")),
    ...ON_DISK,
  });
}

export function fileQuery(name: string) {
  return {
    queryKey: ["workflows", "file", name],
    queryFn: () => got(api.GET("/api/workflows/designs/{name}", { params: { path: { name } } })),
    gcTime: 0,
    ...ON_DISK,
  };
}

export function checkQuery(name: string, text: string) {
  const params = { path: { name } };
  return {
    queryKey: ["workflow-check", name, text],
    queryFn: () => got(api.POST("/api/workflows/designs/{name}/check", { params, body: { text } })),
    placeholderData: keepPreviousData,
    gcTime: 0,
  };
}

/** Has the server read a file as people save it. */
export async function readUpload(file: File) {
  if (file.size > LARGEST) {
    throw new Problem("refused", `${file.name} is larger than the limit of 1 MiB.`, "");
  }
  const bytes = new Uint8Array(await file.arrayBuffer());
  const content = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return got(api.POST("/api/workflows/read", { body: { filename: file.name, content } }));
}

export function useChoices() {
  return useQuery({
    queryKey: ["workflows", "choices"],
    queryFn: () => got(api.GET("/api/workflows/choices")),
    ...LIVE,
  });
}

/** Says why nothing can be run just now, if so. */
export function useCannotRun() {
  const { t } = useTranslation("workflows");
  const { error } = useChoices();
  if (!error) return undefined;
  const code = error instanceof Problem && error.code;
  if (code === "no_panel") return t("why.noPanel");
  return t(code === "switched_off" ? "why.switchedOff" : "why.noBridge");
}

/** `files` marks the saved designs, which a schedule's state also depends on. */
export function useSchedules(files: string) {
  return useQuery({
    queryKey: ["workflows", "schedules", files],
    queryFn: () => got(api.GET("/api/workflows/schedules")),
    placeholderData: keepPreviousData,
    ...LIVE,
  });
}
