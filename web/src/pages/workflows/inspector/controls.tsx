/** The inspector's controls. Each keeps whatever is typed in the design, right or wrong. */

import { Plus, X } from "lucide-react";
import { useId, useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import { pairsOf, parse, textOf, textsOf, wordOf } from "../design/document";
import type words from "../en.json";
import { IconButton } from "../parts";
import { Field, type FieldName, useField } from "./Field";

export type Choice = { id: string; label: string };
type Named = { name: FieldName; hint?: string };
type Word = keyof (typeof words)["option"];

export function Line({ name, hint, example }: Named & { example?: string }) {
  const [value, change] = useField(name);
  return (
    <Field name={name} hint={hint}>
      {(control) => (
        <input
          {...control}
          className={`input input-sm w-full ${example ? "font-mono" : ""}`}
          placeholder={example}
          value={textOf(value)}
          onChange={(event) => change(event.target.value, true)}
        />
      )}
    </Field>
  );
}

export function Amount({ name, hint }: Named) {
  const [value, change] = useField(name);
  const asNumber = (text: string) =>
    JSON.stringify(Number(text)) === text && text !== "null" ? Number(text) : text;
  return (
    <Field name={name} hint={hint}>
      {(control) => (
        <input
          {...control}
          inputMode="decimal"
          className="input input-sm w-full"
          value={textOf(value)}
          onChange={(event) => change(asNumber(event.target.value), true)}
        />
      )}
    </Field>
  );
}

/** Several lines, into which the value of any of `sources` can be put. */
export function Prose({
  name,
  hint,
  rows = 3,
  sources = [],
}: Named & { rows?: number; sources?: string[] }) {
  const { t } = useTranslation("workflows");
  const [value, change] = useField(name);
  const box = useRef<HTMLTextAreaElement>(null);
  function insert(id: string) {
    if (!box.current) return;
    const { selectionStart, selectionEnd } = box.current;
    box.current.setRangeText(`{{ out.${id} }}`, selectionStart, selectionEnd, "end");
    change(box.current.value);
    box.current.focus();
  }
  return (
    <Field name={name} hint={hint}>
      {(control) => (
        <>
          <textarea
            {...control}
            ref={box}
            rows={rows}
            className="textarea textarea-sm min-h-0 w-full"
            value={textOf(value)}
            onChange={(event) => change(event.target.value, true)}
          />
          {sources.length > 0 && (
            <Offer label={t("inspector.insert")} choices={sources.map(plainly)} onPick={insert} />
          )}
        </>
      )}
    </Field>
  );
}

export const plainly = (id: string): Choice => ({ id, label: id });

interface OfferProps {
  label: string;
  choices: (Choice & { disabled?: boolean })[];
  onPick: (id: string) => void;
}

/** A menu that acts on what is picked, and holds no value. */
export function Offer({ label, choices, onPick }: OfferProps) {
  return (
    <select
      aria-label={label}
      className="select select-sm text-muted w-full"
      value=""
      onKeyDown={(event) => {
        // An arrow key would pick the first choice unseen.
        const menu = event.currentTarget;
        if (event.key !== "ArrowDown" || event.target !== menu || !menu.showPicker) return;
        event.preventDefault();
        menu.showPicker();
      }}
      onChange={(event) => onPick(event.target.value)}
    >
      <option value="" disabled>
        {label}
      </option>
      {choices.map((choice) => (
        <option key={choice.id} value={choice.id} disabled={choice.disabled}>
          {choice.label}
        </option>
      ))}
    </select>
  );
}

/** One of a few fixed words. `usual` is what the design means when it has none. */
export function OneOf({ name, hint, among, usual }: Named & { among: Word[]; usual?: Word }) {
  const { t } = useTranslation("workflows");
  const [value, change] = useField(name);
  const word = wordOf(value) || (usual ?? "");
  return (
    <Field name={name} hint={hint}>
      {(control) => (
        <select
          {...control}
          className="select select-sm w-full"
          value={word}
          onChange={({ target }) => change(target.value === usual ? undefined : target.value)}
        >
          {!among.some((known) => known === word) && <option value={word}>{word}</option>}
          {among.map((known) => (
            <option key={known} value={known}>
              {t(`option.${known}`)}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

const OTHER = "\n";

/** Offers what is known, and takes anything typed. `unset` says what no value means. */
export function Picker(props: Named & { unset: string; choices: Choice[]; example?: string }) {
  const { name, hint, unset, choices, example } = props;
  const { t } = useTranslation("workflows");
  const [value, change] = useField(name);
  const [wantsToType, setWantsToType] = useState(false);
  const text = textOf(value);
  const isTyped = wantsToType || (text !== "" && !choices.some(({ id }) => id === text));
  return (
    <Field name={name} hint={hint}>
      {({ id, ...about }) => (
        <>
          <select
            {...about}
            id={id}
            className="select select-sm w-full"
            value={isTyped ? OTHER : text}
            onChange={({ target }) => {
              setWantsToType(target.value === OTHER);
              if (target.value !== OTHER) change(target.value);
            }}
          >
            <option value="">{unset}</option>
            {choices.map((choice) => (
              <option key={choice.id} value={choice.id}>
                {choice.label}
              </option>
            ))}
            <option value={OTHER}>{t("inspector.other")}</option>
          </select>
          {isTyped && (
            <input
              {...about}
              aria-label={t("inspector.typed", { field: t(`field.${name}`) })}
              spellCheck={false}
              className="input input-sm w-full font-mono"
              placeholder={example}
              value={text}
              onChange={(event) => {
                setWantsToType(true);
                change(event.target.value, true);
              }}
            />
          )}
        </>
      )}
    </Field>
  );
}

/** A list of short texts. One that is typed joins it on Enter, or on leaving the box. */
export function Tags({ name, hint, suggested = [] }: Named & { suggested?: string[] }) {
  const { t } = useTranslation("workflows");
  const [value, change] = useField(name);
  const [typed, setTyped] = useState("");
  const list = useId();
  const tags = textsOf(value);
  function add() {
    if (typed.trim()) change([...new Set([...tags, typed.trim()])]);
    setTyped("");
  }
  return (
    <Field name={name} hint={hint}>
      {(control) => (
        <>
          <div className="flex gap-1">
            <input
              {...control}
              list={list}
              className="input input-sm grow"
              value={typed}
              onChange={(event) => setTyped(event.target.value)}
              onKeyDown={({ key, nativeEvent }) =>
                key === "Enter" && !nativeEvent.isComposing && add()
              }
              onBlur={add}
            />
            <IconButton
              icon={Plus}
              label={t("inspector.addTo", { field: t(`field.${name}`) })}
              onClick={add}
            />
          </div>
          <datalist id={list}>
            {suggested.map((tag) => (
              <option key={tag} value={tag} />
            ))}
          </datalist>
          <div className="flex flex-wrap gap-1 empty:hidden">
            {tags.map((tag) => (
              <button
                key={tag}
                type="button"
                aria-label={t("inspector.remove", { name: tag })}
                className="btn btn-xs max-w-full font-normal"
                onClick={() => change(tags.filter((other) => other !== tag))}
              >
                <span className="truncate">{tag}</span>
                <X aria-hidden className="size-3 shrink-0" />
              </button>
            ))}
          </div>
        </>
      )}
    </Field>
  );
}

/** A JSON object. Until the text is one, the design holds it as text, which is a defect. */
export function Json({ name, hint, example }: Named & { example: string }) {
  const [value, change] = useField(name);
  const [typed, setTyped] = useState<{ text: string; value: unknown }>();
  const written = typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "");
  function onType(text: string) {
    const read = asObject(text);
    setTyped({ text, value: read });
    change(read, true);
  }
  return (
    <Field name={name} hint={hint}>
      {(control) => (
        <textarea
          {...control}
          rows={value ? 8 : 2}
          spellCheck={false}
          className="textarea textarea-sm min-h-0 w-full font-mono"
          placeholder={example}
          value={typed && typed.value === value ? typed.text : written}
          onChange={(event) => onType(event.target.value)}
        />
      )}
    </Field>
  );
}

/** Gives the object that a text holds, or else the text. So does `{}`, which is yet to be filled. */
function asObject(text: string) {
  try {
    const read = parse(text);
    return pairsOf(read).size > 0 ? read : text;
  } catch {
    return text;
  }
}
