import { Check, ChevronDown, Minus } from "lucide-react";
import { type ReactNode, Suspense } from "react";
import { useTranslation } from "react-i18next";
import { useFormats } from "../../ui/format";
import { Loading } from "../../ui/layout";
import { type StepName, STEPS, type StepState } from "./steps";

interface Props {
  name: StepName;
  state: StepState;
  isNext: boolean;
  isOpen: boolean;
  onToggle: () => void;
  children: ReactNode;
}

export function Step({ name, state, isNext, isOpen, onToggle, children }: Props) {
  const { t } = useTranslation("start");
  const { number } = useFormats();
  const waiting = isNext ? "bg-primary text-primary-content" : "bg-base-content/5 text-muted";
  return (
    <li
      aria-current={isNext ? "step" : undefined}
      className={`rounded-box bg-base-100 border ${isNext ? "border-primary/40" : "border-base-300"}`}
    >
      <h2>
        <button
          type="button"
          aria-expanded={isOpen}
          className="rounded-box flex w-full cursor-pointer items-center gap-3 p-4 text-start"
          onClick={onToggle}
        >
          <span
            aria-hidden
            className={`flex size-7 shrink-0 items-center justify-center rounded-full text-xs font-semibold ${state === "done" ? "bg-success/10 text-success" : waiting}`}
          >
            {state === "done" && <Check className="size-4" />}
            {state === "skipped" && <Minus className="size-4" />}
            {state === "todo" && number(STEPS.indexOf(name) + 1)}
          </span>
          <span className="grow text-base font-semibold">{t(`${name}.title`)}</span>{" "}
          {state !== "todo" && (
            <span className="text-muted shrink-0 text-xs">{t(`state.${state}`)}</span>
          )}
          <ChevronDown
            aria-hidden
            className={`text-muted size-4 shrink-0 ${isOpen ? "rotate-180" : ""}`}
          />
        </button>
      </h2>
      {isOpen && (
        <div className="flex min-w-0 flex-col gap-4 px-4 pb-5 md:ps-14">
          <p className="text-muted">{t(`${name}.hint`)}</p>
          <Suspense fallback={<Loading />}>{children}</Suspense>
        </div>
      )}
    </li>
  );
}
