import { useQuery } from "@tanstack/react-query";
import { ReactFlowProvider } from "@xyflow/react";
import { FileQuestion } from "lucide-react";
import { useMemo, useState } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { api, got, Problem } from "../../../api/client";
import { LIVE } from "../../../api/live";
import { Diagnostic } from "../../../ui/Diagnostic";
import { Dialog } from "../../../ui/Dialog";
import { Empty, Loading, Page } from "../../../ui/layout";
import { Trouble } from "../../../ui/Trouble";
import { Canvas } from "../canvas/Canvas";
import { useView } from "../canvas/view";
import { type Design, find, parse, textOf } from "../design/document";
import { placed, placeOf } from "../design/layout";
import { BridgeTrouble, Notice, StateBadge } from "../parts";
import { editorOf, RUNS } from "../paths";
import type { Run } from "../queries";
import { focusAside, Stage } from "../Stage";
import { Overview, StepDetails } from "./details";
import { Failure } from "./Failure";
import { Gate } from "./Gate";
import { type RunActions, useRunActions } from "./useRunActions";

function CancelButton({ actions }: { actions: RunActions }) {
  const { t } = useTranslation("workflows");
  const [isAsking, setAsking] = useState(false);
  function confirm() {
    actions.cancel();
    setAsking(false);
  }
  return (
    <>
      <button
        type="button"
        className="btn btn-sm"
        disabled={actions.isDisabled}
        onClick={() => setAsking(true)}
      >
        {t("run.cancel")}
      </button>
      {isAsking && (
        <Dialog
          title={t("run.cancelTitle")}
          onClose={() => setAsking(false)}
          actions={
            <button type="button" className="btn btn-error btn-sm" onClick={confirm}>
              {t("run.cancel")}
            </button>
          }
        >
          <p>{t("run.cancelHint")}</p>
        </Dialog>
      )}
    </>
  );
}

/** `away` is the code for what does not answer just now: the bridge or the panel. */
function RunView({ run, away }: { run: Run; away?: string }) {
  const { t } = useTranslation("workflows");
  const view = useView();
  const actions = useRunActions(run.run_id, !!away);
  const [selected, select] = useState<string[]>([]);
  const design = useMemo(() => placed(parse(run.document) as Design), [run.document]);
  const marks = useMemo(() => new Map(run.steps.map((step) => [step.id, { step }])), [run.steps]);
  const step = run.steps.find(({ id }) => id === selected.at(-1));
  const node = find(design, step?.id);

  function goTo(id: string) {
    const found = find(design, id);
    select([id]);
    view.reveal(found && placeOf(found));
    focusAside();
  }

  return (
    <Stage
      back={{ href: RUNS, label: t("run.back") }}
      title={textOf(design.title) || run.name}
      state={<StateBadge state={run.status} />}
      actions={
        <>
          <Link href={editorOf(run.name)} className="btn btn-ghost btn-sm">
            {t("action.edit")}
          </Link>
          {!run.ended_at && <CancelButton actions={actions} />}
          {run.ended_at && run.status !== "done" && (
            <button
              type="button"
              className="btn btn-primary btn-sm"
              disabled={actions.isDisabled}
              onClick={() => actions.retry()}
            >
              {t("run.retry")}
            </button>
          )}
        </>
      }
      notices={away === "no_bridge" && <Notice>{t("run.away")}</Notice>}
      subject={step?.id}
      asideLabel={t("run.details")}
      aside={
        <>
          <Trouble error={actions.error} />
          {run.error && <Failure failure={run.error} design={design} goTo={goTo} />}
          {run.pending.map((gate) => (
            <Gate
              key={`${gate.node_id} ${marks.get(gate.node_id)?.step.started_at}`}
              {...{ gate, design, actions }}
            />
          ))}
          {step && node ? (
            <StepDetails {...{ run, step, node, actions }} onClose={() => select([])} />
          ) : (
            <Overview run={run} goTo={goTo} />
          )}
        </>
      }
    >
      <Canvas {...{ design, marks, selected }} onSelect={select} />
    </Stage>
  );
}

/** A run as it goes, on the copy of the design that it follows. */
export default function RunPage({ id }: { id: string }) {
  const { t } = useTranslation("workflows");
  const { data: run, error } = useQuery({
    queryKey: ["workflows", "run", id],
    queryFn: () => got(api.GET("/api/workflows/runs/{run}", { params: { path: { run: id } } })),
    ...LIVE,
  });
  const code = error instanceof Problem ? error.code : "";
  const away = ["no_bridge", "no_panel"].find((one) => one === code);
  if (error && code === "refused") {
    return (
      <Page title={t("run.title")}>
        <Empty icon={FileQuestion} title={t("run.missing")}>
          <Diagnostic>{error.message}</Diagnostic>
          <Link href={RUNS} className="btn btn-sm mt-2">
            {t("run.back")}
          </Link>
        </Empty>
      </Page>
    );
  }
  if (!run || (error && !away)) {
    return (
      <Page title={t("run.title")}>{error ? <BridgeTrouble error={error} /> : <Loading />}</Page>
    );
  }
  return (
    <ReactFlowProvider>
      <RunView run={run} away={away} />
    </ReactFlowProvider>
  );
}
