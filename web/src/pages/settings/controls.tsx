import { FolderOpen } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { FolderBrowser } from "./FolderBrowser";

/** What ties a control to its label, its hint and its mistake. */
export interface Control {
  id: string;
  disabled: boolean;
  "aria-invalid": boolean;
  "aria-describedby": string;
}

interface TextProps {
  control: Control;
  value: string;
  usual: string;
  isFolder: boolean;
  suggestions?: string[];
  onChange: (value: string) => void;
}

export function Text({ control, value, usual, isFolder, suggestions, onChange }: TextProps) {
  const { t } = useTranslation("settings");
  const [isBrowsing, setIsBrowsing] = useState(false);
  const list = suggestions && `${control.id}-list`;
  return (
    <div className="flex flex-col gap-2">
      <div className="flex gap-2">
        <input
          {...control}
          className={`input input-sm w-full min-w-0 text-sm ${control["aria-invalid"] ? "input-error" : ""}`}
          value={value}
          placeholder={usual}
          list={list}
          autoComplete="off"
          spellCheck={false}
          onChange={(event) => onChange(event.target.value)}
        />
        {isFolder && (
          <button
            type="button"
            className="btn btn-sm"
            disabled={control.disabled}
            aria-expanded={isBrowsing}
            aria-describedby={`${control.id}-label`}
            onClick={() => setIsBrowsing(!isBrowsing)}
          >
            <FolderOpen aria-hidden className="size-4" />
            {t(isBrowsing ? "browser.done" : "browser.browse")}
          </button>
        )}
      </div>
      {list && (
        <datalist id={list}>
          {suggestions.map((one) => (
            <option key={one} value={one} />
          ))}
        </datalist>
      )}
      {isBrowsing && <FolderBrowser path={value || usual} onChange={onChange} />}
    </div>
  );
}

interface ChoicesProps {
  control: Control;
  choices: string[];
  name: (choice: string) => string;
  /** The list names what is left out, so a tick means that a choice is not in it. */
  inverted: boolean;
  listed: string[];
  onChange: (listed: string[]) => void;
}

export function Choices({ control, choices, name, inverted, listed, onChange }: ChoicesProps) {
  const { id, "aria-describedby": description, ...state } = control;
  const toggled = (choice: string) =>
    listed.includes(choice) ? listed.filter((one) => one !== choice) : [...listed, choice];
  return (
    <div
      role="group"
      aria-labelledby={`${id}-label`}
      aria-describedby={description}
      className={`flex gap-x-5 gap-y-2.5 ${inverted ? "flex-col" : "flex-wrap"}`}
    >
      {choices.map((choice) => (
        <label key={choice} className="flex cursor-pointer items-center gap-2">
          <input
            {...state}
            type="checkbox"
            className="checkbox checkbox-primary checkbox-sm rounded-md"
            checked={listed.includes(choice) !== inverted}
            onChange={() => onChange(toggled(choice))}
          />
          {name(choice)}
        </label>
      ))}
    </div>
  );
}
