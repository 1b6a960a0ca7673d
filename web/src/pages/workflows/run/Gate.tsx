import { useId, useState } from "react";
import { useTranslation } from "react-i18next";
import type { Schemas } from "../../../api/client";
import { useFormats } from "../../../ui/format";
import { type Design, find, pairsOf, textOf, textsOf, wordOf } from "../design/document";
import type { RunActions } from "./useRunActions";

interface Props {
  gate: Schemas["WorkflowGate"];
  design: Design;
  actions: RunActions;
}

/** A question that a run waits at, with a button for each of its answers. */
export function Gate({ gate, design, actions }: Props) {
  const { t } = useTranslation("workflows");
  const { moment } = useFormats();
  const id = useId();
  const [words, setWords] = useState("");
  const redo = [...pairsOf(find(design, gate.node_id)?.redo)];
  const takesNo = design.nodes.some(
    (node) =>
      textsOf(node.after).includes(gate.node_id) &&
      wordOf(pairsOf(node.when).get(gate.node_id)) === "no",
  );

  function does(answer: string) {
    const back = redo.find(([sent]) => wordOf(sent) === wordOf(answer));
    if (back) return t("gate.sendsBack", { name: textOf(back[1]) });
    return t(answer === "no" && !takesNo ? "gate.ends" : "gate.goesOn");
  }

  return (
    <section
      aria-labelledby={id}
      className="rounded-box border-warning/40 bg-warning/5 flex flex-col gap-3 border p-3"
    >
      <h2 id={id} className="font-semibold wrap-anywhere whitespace-pre-line">
        {gate.question || t("gate.goOn")}
      </h2>
      {/* Plain text, since Markdown could hide a part of what is approved. */}
      {gate.context && (
        <p
          tabIndex={0}
          className="rounded-field border-base-300 bg-base-100 max-h-64 overflow-auto border p-2 wrap-anywhere whitespace-pre-wrap"
        >
          {gate.context}
        </p>
      )}
      <textarea
        rows={2}
        aria-label={t("gate.words")}
        placeholder={t("gate.words")}
        className="textarea textarea-sm min-h-0 w-full"
        value={words}
        onChange={(event) => setWords(event.target.value)}
      />
      <div className="grid grid-cols-[fit-content(55%)_1fr] items-center gap-x-3 gap-y-1.5">
        {gate.options.map((answer, index) => (
          <div key={answer} className="contents">
            <button
              type="button"
              aria-describedby={`${id}-${index}`}
              className={`btn btn-sm h-auto min-h-8 wrap-anywhere ${index === 0 ? "btn-primary" : "border-base-300 bg-base-100"}`}
              disabled={actions.isDisabled}
              onClick={() => actions.answer({ gate: gate.node_id, answer, words })}
            >
              {answer === "yes" || answer === "no" ? t(`gate.${answer}`) : answer}
            </button>
            <span id={`${id}-${index}`} className="text-muted text-xs wrap-anywhere">
              {does(answer)}
            </span>
          </div>
        ))}
      </div>
      {gate.deadline && (
        <p className="text-muted text-xs">
          {t("gate.until", { time: moment(Date.parse(gate.deadline) / 1000) })}
        </p>
      )}
    </section>
  );
}
