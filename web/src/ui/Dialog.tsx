import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { useTranslation } from "react-i18next";

interface Props {
  title: string;
  onClose: () => void;
  /** The buttons that stand beside Cancel. With none, that button is Close. */
  actions?: ReactNode;
  children?: ReactNode;
}

/** A modal dialog, open for as long as it is drawn. */
export function Dialog({ title, onClose, actions, children }: Props) {
  const { t } = useTranslation();
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    return () => {
      if (opener instanceof HTMLElement) queueMicrotask(() => opener.focus());
    };
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={id} className="modal" onClose={onClose}>
      <div className="modal-box border-base-300 flex max-h-[90dvh] flex-col gap-4 border">
        <h2 id={id} className="text-lg font-semibold wrap-anywhere">
          {title}
        </h2>
        {children}
        <div className="flex flex-wrap justify-end gap-2">
          <button type="button" className="btn btn-sm" onClick={onClose}>
            {t(actions ? "action.cancel" : "action.close")}
          </button>
          {actions}
        </div>
      </div>
    </dialog>
  );
}
