import { createStore, signOutReason, token } from "../store.js";

/** A little longer than the server waits for Redis, so that its own reason gets through. */
const READ_TIMEOUT_MS = 21_000;
const CHANGE_TIMEOUT_MS = 120_000;

export class ApiError extends Error {
  constructor(
    /** 0 when the server did not answer. */
    readonly status: number,
    message: string,
    /** The server or its Redis is out of order, so the request says nothing about the thing that it names. */
    readonly isOutage = false,
  ) {
    super(message);
  }
}

export async function request<Reply>(
  method: string,
  path: string,
  body?: unknown,
  { signal, timeoutMs = READ_TIMEOUT_MS }: { signal?: AbortSignal; timeoutMs?: number } = {},
): Promise<Reply> {
  // The browser would fold such a name into the path, and so address another object.
  if (/\/\.\.?(\/|\?|$)/.test(path)) throw new ApiError(400, "A browser cannot address the names . and ..; use mqctl.");
  const login = token.get();
  const [response, reply] = await fetch(`api${path}`, {
    method,
    signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
    // Without this, a refusal would open the browser's own password prompt.
    credentials: "omit",
    headers: { authorization: `Bearer ${login}`, "content-type": "application/json", prefer: "return=representation" },
    body: JSON.stringify(body),
  })
    .then(async (sent) => [sent, sent.headers.get("content-type")?.includes("json") ? await sent.json() : undefined])
    .catch(() => {
      throw new ApiError(0, "The server does not answer.", true);
    });
  if (response.ok) return reply;
  // A health check that fails has answered all the same.
  const isOutage = response.status >= 500 && reply?.status !== "failed";
  const error = new ApiError(
    response.status,
    reply?.detail ?? reply?.reason ?? `The server answered ${response.status}.`,
    isOutage,
  );
  // RabbitMQ spells a failed login with a z, and a missing permission with an s.
  if (reply?.error === "not_authorized" && login && login === token.get()) {
    endLogin("Your sign-in has run out, or your user was changed or deleted.");
  }
  throw error;
}

export function endLogin(reason: string): void {
  signOutReason.set(new Error(reason));
  token.set("");
}

/** A GET that gives nothing where there is nothing. */
export const find = <Reply>(path: string): Promise<Reply | undefined> =>
  request<Reply>("GET", path).catch((error: ApiError) => (error.status === 404 ? undefined : Promise.reject(error)));

/** Counts the changes made from this page, so that everything on show reloads after each. */
export const revision = createStore(0);

export async function change<Reply>(method: string, path: string, body?: unknown): Promise<Reply> {
  try {
    return await request<Reply>(method, path, body, { timeoutMs: CHANGE_TIMEOUT_MS });
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 0)) throw error;
    throw new ApiError(0, `${error.message} It may have done this all the same, so look before you try again.`, true);
  } finally {
    revision.set(revision.get() + 1);
  }
}

/** A PUT that refuses to replace what has the name already. */
export async function create(path: string, body?: unknown): Promise<void> {
  if (await find(path)) throw new Error("That name is taken.");
  await change("PUT", path, body);
}

/** A PUT that refuses to bring back what has been deleted. */
export async function replace(path: string, body: unknown): Promise<void> {
  if (!(await find(path))) throw new Error("It has been deleted in the meantime.");
  await change("PUT", path, body);
}

/** The address of a listing in one vhost, or in all of them. */
export const inVhost = (resource: string, vhost: string): string =>
  vhost ? `/${resource}/${encodeURIComponent(vhost)}` : `/${resource}`;

/** The browser forgets the token at once, whether or not the server can be told to end it. */
export function signOut(): void {
  request("DELETE", "/login").catch(() => {});
  token.set("");
}
