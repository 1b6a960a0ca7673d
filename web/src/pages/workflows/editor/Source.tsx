import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { useTranslation } from "react-i18next";
import { Trouble } from "../../../ui/Trouble";
import { readUpload } from "../queries";

interface Props {
  name: string;
  text: string;
  onRead: (document: string) => void;
  /** If set, it says at once what is wrong with the text. */
  isBroken?: boolean;
}

/** Edits a design as the text of its file. */
export function Source({ name, text, onRead, isBroken }: Props) {
  const { t } = useTranslation("workflows");
  const [typed, setTyped] = useState(text);
  const { mutate, error, isPending } = useMutation({
    mutationFn: (given: string) => readUpload(new File([given], `${name}.json`)),
  });
  useEffect(() => {
    if (isBroken) mutate(text);
  }, [isBroken, mutate, text]);
  return (
    <div className="flex flex-col gap-3">
      <Trouble error={error} />
      <textarea
        aria-label={t("editor.source")}
        spellCheck={false}
        className="textarea h-[50dvh] w-full font-mono text-xs"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      <button
        type="button"
        className="btn btn-primary btn-sm self-start"
        disabled={isPending}
        onClick={() => mutate(typed, { onSuccess: ({ document }) => onRead(document) })}
      >
        {t("editor.toCanvas")}
      </button>
    </div>
  );
}
