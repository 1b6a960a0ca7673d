/** A command for the person to run. One click selects all of it. */
export function Command({ children }: { children: string }) {
  return (
    <code className="rounded-field border-base-300 bg-base-200 block w-fit max-w-full border px-3 py-2 text-xs wrap-anywhere select-all">
      {children}
    </code>
  );
}
