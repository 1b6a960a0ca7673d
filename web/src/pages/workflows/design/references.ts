/** The names of values, as in `out.draft.title`, wherever a node may hold them. */

import { type Design, type DesignNode, textsOf } from "./document";

type Replace = (id: string) => string;

const PLACEHOLDER = /(\{\{\s*out\.)([^{}]*\}\})/g;
const COMPARED = /((?:==|!=|>=|<=|>|<|contains|startswith)\s*out\.)([^]*)/;
const AFTER_AN_ID = /^([.[\s=!<>}]|$)/;

/** Lists the ids that a value's name can start with. The longest wins, as an id may hold dots. */
export function idsOf(design: Design) {
  return design.nodes.map((node) => node.id).sort((a, b) => b.length - a.length);
}

/** Gives a node in which each id that names a value has been passed through `replace`. */
export function mapReferences(node: DesignNode, ids: string[], replace: Replace): DesignNode {
  function leading(text: string, rest = (after: string) => after) {
    const id = ids.find((id) => text.startsWith(id) && AFTER_AN_ID.test(text.slice(id.length)));
    return id === undefined ? text : replace(id) + rest(text.slice(id.length));
  }
  const named = (_: string, start: string, name: string) => start + leading(name);
  const right = (text: string) => (/["'“]/.test(text) ? text : text.replace(COMPARED, named));

  const changed: Record<string, unknown> = {};
  for (const field of ["prompt", "question", "context"]) {
    const text = node[field];
    if (typeof text === "string") changed[field] = text.replace(PLACEHOLDER, named);
  }
  if (typeof node.expression === "string") {
    changed.expression = node.expression.replace(
      /^(\s*out\.)([^]*)/,
      (_, start: string, name: string) => start + leading(name, right),
    );
  }
  if (Array.isArray(node.inputs)) {
    changed.inputs = node.inputs.map((input: unknown) =>
      typeof input === "string" ? input.replace(/^(out\.|)([^]*)/, named) : input,
    );
  }
  return { ...node, ...changed };
}

/** Gives this node and all that waits for it, by a link or by naming its value. */
export function downstream(design: Design, id: string) {
  const ids = idsOf(design);
  const followers = new Map(ids.map((one) => [one, [] as string[]]));
  for (const node of design.nodes) {
    const follow = (needed: string) => {
      followers.get(needed)?.push(node.id);
      return needed;
    };
    textsOf(node.after).forEach(follow);
    mapReferences(node, ids, follow);
  }
  const found = new Set([id]);
  for (const one of found) followers.get(one)?.forEach((follower) => found.add(follower));
  return found;
}
