import { useState } from "react";
import { useTranslation } from "react-i18next";

interface Props {
  port: number;
  disabled: boolean;
  note: string | false;
  /** The port that another program was found to hold. */
  taken?: number;
  onStart: (port: number) => void;
}

/** The dashboard's port, and the button that starts it there. */
export function PortForm({ port, disabled, note, taken, onStart }: Props) {
  const { t } = useTranslation("hermes");
  const [typed, setTyped] = useState(String(port));
  return (
    <form
      className="flex flex-wrap items-center gap-3"
      onSubmit={(event) => {
        event.preventDefault();
        onStart(Number(typed));
      }}
    >
      <label className="flex items-center gap-2">
        {t("dashboard.port")}
        <input
          type="number"
          min={1024}
          max={65535}
          required
          className="input input-sm w-24"
          disabled={disabled}
          aria-invalid={taken === Number(typed)}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </label>
      <button type="submit" className="btn btn-sm btn-primary" disabled={disabled}>
        {t("dashboard.start")}
      </button>
      {note && <p className="text-muted">{note}</p>}
      {taken && (
        <p role="alert" className="text-error w-full">
          {t("dashboard.taken", { port: taken })}
        </p>
      )}
    </form>
  );
}
