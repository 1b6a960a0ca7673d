import { useTranslation } from "react-i18next";
import type { Schemas } from "../../api/client";
import { Card } from "../../ui/layout";
import { useUnsaved } from "./unsaved";

type Folder = Schemas["Folder"];
const LONGEST = 20_000;

/** Holds the AGENTS.md that a folder is to get. One that has other instructions gets none unasked. */
export function useInstructions(folder?: Folder) {
  const { t } = useTranslation("settings");
  const [{ typed, ticked }, change] = useUnsaved<{ typed?: string; ticked?: boolean }>(
    "instructions",
  );
  const setText = (typed: string) => change((now) => ({ ...now, typed }));
  const setIsWanted = (ticked: boolean) => change((now) => ({ ...now, ticked }));
  const text = typed ?? t("instructions.starter");
  const isWanted = ticked ?? !folder?.instructions.length;
  return { text, setText, isWanted, setIsWanted, given: isWanted ? text : "" };
}

interface Props {
  folder?: Folder;
  state: ReturnType<typeof useInstructions>;
}

export function Instructions({ folder, state }: Props) {
  const { t } = useTranslation("settings");
  const files = folder?.instructions.join(t("comma"));
  return (
    <Card title={t("instructions.title")} hint={t("instructions.hint")}>
      {folder?.has_agents_md ? (
        <p>{t("instructions.kept")}</p>
      ) : (
        <>
          {files && <p className="wrap-anywhere">{t("instructions.others", { files })}</p>}
          <label className="flex cursor-pointer items-center gap-3">
            <input
              type="checkbox"
              className="checkbox checkbox-primary checkbox-sm rounded-md"
              checked={state.isWanted}
              onChange={(event) => state.setIsWanted(event.target.checked)}
            />
            {t("instructions.add")}
          </label>
          {state.isWanted && (
            <textarea
              className="textarea w-full font-mono text-xs"
              aria-label={t("instructions.text")}
              rows={8}
              maxLength={LONGEST}
              value={state.text}
              onChange={(event) => state.setText(event.target.value)}
            />
          )}
        </>
      )}
    </Card>
  );
}
