import { useQuery } from "@tanstack/react-query";
import { useEffect, useMemo, useState } from "react";
import type { Marks } from "../canvas/elements";
import { checkQuery } from "../queries";

const AFTER_TYPING = 200;

/** Has the server check a design once typing pauses, and sorts what it finds by node. */
export function useVerdict(name: string, text: string) {
  const [checked, setChecked] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setChecked(text), AFTER_TYPING);
    return () => clearTimeout(timer);
  }, [text]);
  const { data, isPlaceholderData } = useQuery(checkQuery(name, checked));
  const marks = useMemo(() => {
    const found = new Map<string, Marks>(); // The design's own are under "".
    for (const kind of ["defects", "warnings"] as const) {
      for (const finding of data?.[kind] ?? []) {
        const ofNode = found.get(finding.node) ?? {};
        (ofNode[kind] ??= []).push(finding);
        found.set(finding.node, ofNode);
      }
    }
    return found;
  }, [data]);
  const isCurrent = checked === text && !isPlaceholderData;
  return { marks, defects: data?.defects.length ?? 0, isCurrent };
}
