import { useQuery } from "@tanstack/react-query";
import { ReactFlowProvider } from "@xyflow/react";
import { FileQuestion } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "wouter";
import { Empty, Loading, Page } from "../../../ui/layout";
import { Trouble } from "../../../ui/Trouble";
import { dropDraft, keepDraft, readDraft } from "../drafts";
import { DESIGNS } from "../paths";
import { type DesignFile, fileQuery } from "../queries";
import { Source } from "./Source";
import { Workbench } from "./Workbench";

/** Opens a workflow: on the canvas if it can be drawn, and otherwise as text to mend. */
export function Editor({ name }: { name: string }) {
  const { data: file, error } = useQuery(fileQuery(name));
  const [draft, setDraft] = useState(() => readDraft(name));
  const [first, setFirst] = useState<DesignFile>();
  if (!first && file && (draft || file.document)) setFirst(file);

  if (first) {
    const onGiveUp = () => {
      dropDraft(name);
      setDraft(undefined);
      setFirst(undefined);
    };
    return (
      <ReactFlowProvider>
        <Workbench {...{ name, first, draft, onGiveUp }} />
      </ReactFlowProvider>
    );
  }
  if (!file) return <Page title={name}>{error ? <Trouble error={error} /> : <Loading />}</Page>;
  if (!file.version) return <Missing name={name} />;
  const onRead = (document: string) => {
    keepDraft(name, { version: file.version, document });
    setDraft(readDraft(name));
  };
  return <Unreadable key={file.version} name={name} text={file.text} onRead={onRead} />;
}

function Missing({ name }: { name: string }) {
  const { t } = useTranslation("workflows");
  return (
    <Page title={name}>
      <Empty icon={FileQuestion} title={t("editor.missing")}>
        <Link href={DESIGNS} className="btn btn-sm mt-2">
          {t("editor.back")}
        </Link>
      </Empty>
    </Page>
  );
}

function Unreadable(props: { name: string; text: string; onRead: (document: string) => void }) {
  const { t } = useTranslation("workflows");
  return (
    <Page title={props.name} hint={t("editor.unreadable")}>
      <Source {...props} isBroken />
    </Page>
  );
}
