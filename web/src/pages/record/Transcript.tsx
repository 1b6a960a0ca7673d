import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Paperclip } from "lucide-react";
import { useTranslation } from "react-i18next";
import { api, got, type Schemas } from "../../api/client";
import { Diagnostic } from "../../ui/Diagnostic";
import { Loading } from "../../ui/layout";
import { Markdown } from "../../ui/Markdown";
import { Trouble } from "../../ui/Trouble";
import { useNames } from "./names";
import { Step } from "./Step";

// Each reading is work for Hermes, so it is not repeated at every change in the bridge.
const WHILE_GOING_EVERY = 1000;
const WHILE_AWAY_EVERY = 3000;
const WHO = "text-muted mb-1 text-xs font-medium wrap-anywhere";

/** An exchange's words, as Hermes has them now. */
export default function Transcript({ exchange }: { exchange: Schemas["Exchange"] }) {
  const { t } = useTranslation("record");
  const agent = useNames().agent(exchange.agent_name);
  const isGoing = exchange.status === "going";
  const params = { path: { turn: exchange.id } };
  const { data, error } = useQuery({
    queryKey: ["record", "words", exchange.id, exchange.status],
    queryFn: () => got(api.GET("/api/record/exchanges/{turn}/words", { params })),
    placeholderData: keepPreviousData,
    gcTime: 0, // What has been deleted since is not shown again.
    refetchInterval({ state }) {
      if (state.error || state.data?.state === "unreachable") return WHILE_AWAY_EVERY;
      return isGoing && WHILE_GOING_EVERY;
    },
  });
  if (error) return <Trouble error={error} />;
  if (!data) return <Loading />;
  if (data.state !== "found") {
    return (
      <div role="status" className="rounded-field bg-base-200 p-3">
        <p>{t(`words.${data.state}`)}</p>
        {data.reason && <Diagnostic className="text-muted mt-1">{data.reason}</Diagnostic>}
      </div>
    );
  }
  return (
    <ol className="flex flex-col gap-3">
      {data.parts.map((part, at) => (
        <li key={at} className="min-w-0">
          <Part part={part} agent={agent} isGoing={isGoing} />
        </li>
      ))}
    </ol>
  );
}

interface PartProps {
  part: Schemas["ExchangeWords"]["parts"][number];
  agent: string;
  isGoing: boolean;
}

function Part({ part, agent, isGoing }: PartProps) {
  const { t } = useTranslation("record");
  switch (part.kind) {
    case "message":
      return <Message {...part} />;
    case "step":
      return <Step step={part} isGoing={isGoing} />;
    case "gap":
      return <p className="text-muted text-center">{t("words.gap", { count: part.count })}</p>;
    case "remark":
      return (
        <div className="text-muted">
          <Markdown>{part.text}</Markdown>
        </div>
      );
    case "reply":
      return (
        <div className="rounded-box border-base-300 border p-3">
          <p className={WHO}>{agent}</p>
          {part.text ? (
            <Markdown>{part.text}</Markdown>
          ) : (
            <p className="text-muted">{t("words.silent")}</p>
          )}
        </div>
      );
  }
}

function Message({ speaker, text, files, is_later }: Schemas["MessagePart"]) {
  const { t } = useTranslation("record");
  const who = speaker || t("words.bridge");
  return (
    <div className="rounded-box bg-primary/8 p-3">
      <p className={WHO}>{is_later ? t("words.later", { who }) : who}</p>
      <p className="wrap-anywhere whitespace-pre-wrap [unicode-bidi:plaintext]">{text}</p>
      {files.map((name, at) => (
        <p key={at} className="text-muted mt-1 flex items-center gap-1.5 wrap-anywhere">
          <Paperclip aria-hidden className="size-3.5 shrink-0" />
          {name}
        </p>
      ))}
    </div>
  );
}
