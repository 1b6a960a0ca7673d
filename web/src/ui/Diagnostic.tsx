const COMMAND = /`([^`\n]+)`/;

/** What the command line prints too. It stays English, and a `command` in it is drawn as one. */
export function Diagnostic({
  children,
  className = "text-muted",
}: {
  children: string;
  className?: string;
}) {
  if (!children) return null;
  return (
    <p lang="en" className={`wrap-anywhere ${className}`}>
      {children.split(COMMAND).map((part, at) =>
        at % 2 ? (
          <code key={at} className="bg-base-content/5 rounded px-1 text-[0.9em]">
            {part}
          </code>
        ) : (
          part
        ),
      )}
    </p>
  );
}
