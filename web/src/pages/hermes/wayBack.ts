const HEADING = "To go back to the Hermes that you had, run:\n";

/** Picks out the commands that an update gave for undoing it. None, if it never began. */
export function wayBack(output: string): string[] {
  const at = output.lastIndexOf(HEADING);
  const steps = at < 0 ? null : /^( {2}.*\n?)+/.exec(output.slice(at + HEADING.length));
  return steps ? steps[0].trim().split(/\n +/) : [];
}
