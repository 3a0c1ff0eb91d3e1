import { createStore, token } from "../store.js";

export class ApiError extends Error {
  constructor(
    /** 0 when the server did not answer. */
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export async function request<Reply>(
  method: string,
  path: string,
  body?: unknown,
  signal?: AbortSignal,
): Promise<Reply> {
  // The browser would fold such a name into the path, and so address another object.
  if (/\/\.\.?(\/|\?|$)/.test(path)) throw new ApiError(400, "A browser cannot address the names . and ..; use mqctl.");
  const response = await fetch(`api${path}`, {
    method,
    signal,
    // Without this, a refusal would open the browser's own password prompt.
    credentials: "omit",
    headers: { authorization: `Bearer ${token.get()}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new ApiError(0, "The server does not answer.");
  });
  const isJson = response.headers.get("content-type")?.includes("json");
  const reply = isJson ? await response.json() : undefined;
  if (response.ok) return reply;
  // RabbitMQ spells a failed login with a z, and a missing permission with an s.
  if (reply?.error === "not_authorized") token.set("");
  throw new ApiError(response.status, reply?.reason ?? `The server answered ${response.status}.`);
}

/** Counts the changes made from this page, so that everything on show reloads after each. */
export const revision = createStore(0);

export async function change<Reply>(method: string, path: string, body?: unknown): Promise<Reply> {
  try {
    return await request<Reply>(method, path, body);
  } finally {
    revision.set(revision.get() + 1);
  }
}

/** A PUT that refuses to replace what has the name already. */
export async function create(path: string, body: unknown): Promise<void> {
  const exists = await request("GET", path).then(
    () => true,
    (error: ApiError) => (error.status === 404 ? false : Promise.reject(error)),
  );
  if (exists) throw new Error("That name is taken.");
  await change("PUT", path, body);
}

export const replace = (path: string, body: unknown): Promise<void> => change("PUT", path, body);

/** The address of a listing in one vhost, or in all of them. */
export const inVhost = (resource: string, vhost: string): string =>
  vhost ? `/${resource}/${encodeURIComponent(vhost)}` : `/${resource}`;

/** The browser forgets the token at once, whether or not the server can be told to end it. */
export function signOut(): void {
  request("DELETE", "/login").catch(() => {});
  token.set("");
}
