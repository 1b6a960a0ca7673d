import { Bot, CircleHelp, Send, Split, StickyNote, UserCheck, Zap } from "lucide-react";
import type { Kind } from "../design/document";

const LOOKS = {
  trigger: { Icon: Zap, colours: "bg-success/10 text-success" },
  agent: { Icon: Bot, colours: "bg-primary/10 text-primary" },
  condition: { Icon: Split, colours: "bg-accent/10 text-accent" },
  approval: { Icon: UserCheck, colours: "bg-warning/10 text-warning" },
  output: { Icon: Send, colours: "bg-secondary/10 text-secondary" },
  note: { Icon: StickyNote, colours: "bg-base-content/5 text-muted" },
  unknown: { Icon: CircleHelp, colours: "bg-error/10 text-error" },
};

export function KindIcon({ kind }: { kind: Kind | undefined }) {
  const { Icon, colours } = LOOKS[kind ?? "unknown"];
  return <Icon aria-hidden className={`size-6 shrink-0 rounded-md p-1 ${colours}`} />;
}
