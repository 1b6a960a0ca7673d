import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

/** A refusal by the server, or the code "no_panel" when the server is gone. */
export class Problem extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly fix: string,
  ) {
    super(message);
  }
}

const TOKEN = "token";

export const api = createClient<paths>();
api.use({
  onRequest({ request }) {
    request.headers.set("Authorization", `Bearer ${localStorage.getItem(TOKEN) ?? ""}`);
  },
  onError: (error) => new Problem("no_panel", String(error), ""),
});

/** Gives a reply's data, or throws its Problem: `await got(api.GET("/api/status"))`. */
export async function got<T>(
  asked: Promise<{ data?: T; error?: Schemas["Problem"]; response: Response }>,
): Promise<T> {
  const { data, error } = await asked;
  if (error) throw new Problem(error.code, error.cause, error.fix);
  return data as T;
}

/** Trades the code in the address, if it has one. A token from before outlasts a spent code. */
export async function signIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return;
  history.replaceState(null, "", location.pathname + location.search);
  const { data } = await api.POST("/api/session", { body: { code } });
  if (data) localStorage.setItem(TOKEN, data.token);
}
