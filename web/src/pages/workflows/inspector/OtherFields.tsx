import { X } from "lucide-react";
import { use } from "react";
import { useTranslation } from "react-i18next";
import { textOf } from "../design/document";
import { IconButton } from "../parts";
import { Findings, SubjectContext } from "./Field";

/** Lists the fields that have no control of their own. They stay in the file unless removed. */
export function OtherFields({ known }: { known: readonly string[] }) {
  const { t } = useTranslation("workflows");
  const { values, set } = use(SubjectContext);
  const others = Object.keys(values).filter(
    (name) => !known.includes(name) && !(name === "after" && textOf(values.after) === "[]"),
  );
  if (others.length === 0) return null;
  return (
    <div className="flex flex-col gap-1">
      <h3 className="font-medium">{t("inspector.others")}</h3>
      {others.map((name) => (
        <div key={name} className="text-xs">
          <div className="flex items-center gap-1">
            <code className="grow truncate">{`${name}: ${textOf(values[name]).slice(0, 200)}`}</code>
            <IconButton
              icon={X}
              label={t("inspector.remove", { name })}
              onClick={() => set({ [name]: undefined })}
            />
          </div>
          <Findings field={name} />
        </div>
      ))}
    </div>
  );
}
