import { useQuery } from "@tanstack/react-query";
import { useId, useState } from "react";
import { useTranslation } from "react-i18next";
import { useLocation } from "wouter";
import { api, got, type Schemas } from "../../api/client";
import { Dialog } from "../../ui/Dialog";
import { NAME } from "./design/document";
import { blank } from "./design/edits";
import { draftNames, keepDraft } from "./drafts";
import { editorOf } from "./paths";
import { useDesigns } from "./queries";

type Origin = Schemas["WorkflowRead"];

const BLANK: Origin = { name: "untitled", document: JSON.stringify(blank()) };
const WORDED = [
  "untitled",
  "draft-and-approve",
  "research-and-post",
  "three-views",
  "triage",
  "watch",
] as const;

interface Props {
  title: string;
  /** The design to start from. With none, the person picks a template. */
  from?: Origin;
  onMade?: () => void;
  onClose: () => void;
}

function freeName(wanted: string, taken: Set<string>) {
  const plain = wanted.toLowerCase().replace(/[^a-z0-9_.-]+/g, "-");
  const stem = plain.replace(/^[_.-]+|-+$/g, "").slice(0, 60) || BLANK.name;
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem}-${number}`;
  return name;
}

function Templates({ picked, onPick }: { picked: Origin; onPick: (origin: Origin) => void }) {
  const { t } = useTranslation("workflows");
  const { data: templates = [] } = useQuery({
    queryKey: ["workflow-templates"],
    queryFn: () => got(api.GET("/api/workflows/templates")),
  });
  return (
    <fieldset className="flex flex-col gap-1.5">
      <legend className="mb-1 font-medium">{t("new.from")}</legend>
      {[BLANK, ...templates].map((template) => {
        const known = WORDED.find((name) => name === template.name);
        return (
          <label
            key={template.name}
            className="rounded-field border-base-300 has-checked:border-primary has-checked:bg-primary/5 flex cursor-pointer items-center gap-3 border px-3 py-2"
          >
            <input
              type="radio"
              name="template"
              className="radio radio-primary radio-xs"
              checked={template.name === picked.name}
              onChange={() => onPick(template)}
            />
            <span>
              <span className="block font-medium">
                {known ? t(`template.${known}.title`) : template.name}
              </span>
              {known && <span className="text-muted text-xs">{t(`template.${known}.does`)}</span>}
            </span>
          </label>
        );
      })}
    </fieldset>
  );
}

/** Names a new workflow, and opens it as a draft. */
export function NewDialog({ title, from, onMade, onClose }: Props) {
  const { t } = useTranslation("workflows");
  const [, navigate] = useLocation();
  const form = useId();
  const [origin, setOrigin] = useState(from ?? BLANK);
  const [typed, setTyped] = useState<string>();
  const saved = useDesigns().data;
  const taken = new Set([...draftNames(), ...(saved ?? []).map(({ name }) => name)]);
  const name = typed ?? freeName(origin.name, taken);
  const isGood = NAME.test(name) && !taken.has(name);
  return (
    <Dialog
      title={title}
      onClose={onClose}
      actions={
        <button form={form} className="btn btn-primary btn-sm" disabled={!isGood || !saved}>
          {t("new.create")}
        </button>
      }
    >
      <form
        id={form}
        className="flex flex-col gap-3"
        onSubmit={(event) => {
          event.preventDefault();
          keepDraft(name, { version: "", document: origin.document });
          onMade?.();
          navigate(editorOf(name));
        }}
      >
        <div className="flex flex-col gap-1">
          <label className="flex flex-col gap-1 font-medium">
            {t("new.name")}
            <input
              className="input w-full font-normal"
              spellCheck={false}
              aria-invalid={!isGood}
              aria-describedby={`${form}-rule`}
              value={name}
              onChange={(event) => setTyped(event.target.value)}
            />
          </label>
          <p id={`${form}-rule`} className={`text-xs ${isGood ? "text-muted" : "text-error"}`}>
            {t(taken.has(name) ? "new.taken" : "new.rule")}
          </p>
        </div>
        {!from && <Templates picked={origin} onPick={setOrigin} />}
      </form>
    </Dialog>
  );
}
