import type { Role, VhostAccess } from "@warrenmq/admin";
import type { Logger } from "@warrenmq/base";
import type { FastifyInstance, FastifyReply, FastifyRequest, HTTPMethods } from "fastify";
import type { z } from "zod";
import type { Caller } from "../security/caller.js";
import { describeRequest } from "./app.js";
import { within } from "./deadline.js";
import { check } from "./input.js";
import { parseJson } from "./json-body.js";
import { sendJson } from "./json-reply.js";
import { columnPicker, type LazyRows, listing } from "./listing.js";

const READ_TIMEOUT_MS = 15_000;

type Segments<Path extends string> = Path extends `${infer Head}/${infer Tail}` ? Head | Segments<Tail> : Path;

/** `/queues/:vhost/:name?` gives `{vhost: string, name: string | undefined}`. */
type Params<Path extends string> = {
  [Segment in Segments<Path> as Segment extends `:${infer Name}?`
    ? Name
    : Segment extends `:${infer Name}`
      ? Name
      : never]: Segment extends `${string}?` ? string | undefined : string;
};

export interface Call<Path extends string = string> {
  caller: Caller;
  params: Params<Path>;
  query<Output>(schema: z.ZodType<Output>): Output;
  body<Output>(schema: z.ZodType<Output>): Promise<Output>;
  bytes: Buffer;
  request: FastifyRequest;
  reply: FastifyReply;
}

interface FullRule<Path extends string> {
  /** Who may call the route. Where the path names a `:vhost`, the caller must also have access to it. */
  role: Role;
  /** Checks the permissions that the path alone decides, before the body is read. */
  permit?(rights: VhostAccess, params: Params<Path>): void;
  /** For an administrator's route that has its own answer to a missing vhost. */
  isVhostUnchecked?: true;
  maxBodyBytes?: number;
  /** By default, every request but a GET is. */
  isLogged?: boolean;
}

type Rule<Path extends string> = Role | FullRule<NoInfer<Path>>;

type Handler<Path extends string, Result> = (call: Call<Path>) => Promise<Result>;

/** Registers the API's routes. None can be added without a rule, and each kind answers as RabbitMQ's does. */
export class Routes {
  readonly #callers = new WeakMap<FastifyRequest, Caller>();

  constructor(
    private readonly app: FastifyInstance,
    private readonly identify: (request: FastifyRequest) => Promise<Caller>,
    private readonly logger: Logger,
  ) {}

  get<Path extends string>(path: Path, rule: Rule<Path>, handler: Handler<Path, object | string>): void {
    this.#add("GET", path, rule, async (call) => {
      const result = await handler(call);
      return typeof result === "string" ? result : columnPicker(call.request.query)(result);
    });
  }

  list<Path extends string, Row extends object>(
    path: Path,
    rule: Rule<Path>,
    handler: Handler<Path, readonly Row[] | LazyRows<Row>>,
  ): void {
    this.#add("GET", path, rule, async (call) => listing(await handler(call), call.request.query));
  }

  /** The handler says whether it created the object. */
  put<Path extends string>(path: Path, rule: Rule<Path>, handler: Handler<Path, boolean>): void {
    this.#add("PUT", path, rule, async (call) => void call.reply.code((await handler(call)) ? 201 : 204));
  }

  post<Path extends string>(path: Path, rule: Rule<Path>, handler: Handler<Path, object | undefined>): void {
    this.#add("POST", path, rule, handler);
  }

  /** A POST that has nothing to tell. */
  action<Path extends string>(path: Path, rule: Rule<Path>, handler: Handler<Path, unknown>): void {
    this.#add("POST", path, rule, async (call) => {
      await handler(call);
      call.reply.code(204);
    });
  }

  /** A handler may return how many things went, which a client gets if it prefers that to RabbitMQ's empty answer. */
  delete<Path extends string>(path: Path, rule: Rule<Path>, handler: Handler<Path, unknown>): void {
    this.#add("DELETE", path, rule, async (call) => {
      const count = await handler(call);
      if (typeof count === "number" && call.request.headers.prefer === "return=representation") return { count };
      call.reply.code(204);
      return undefined;
    });
  }

  #add<Path extends string>(method: HTTPMethods, path: Path, rule: Rule<Path>, handler: Handler<Path, unknown>): void {
    const {
      role,
      permit,
      isVhostUnchecked,
      maxBodyBytes,
      isLogged = method !== "GET",
    }: FullRule<Path> = typeof rule === "string" ? { role: rule } : rule;
    this.app.route<{ Params: { vhost?: string }; Body: Buffer | undefined }>({
      method,
      url: `/api${path}`,
      bodyLimit: maxBodyBytes,
      // Before the body is read, so that a stranger cannot make the server hold one.
      onRequest: async (request) => {
        const caller = await this.identify(request);
        caller.require(role);
        const { vhost } = request.params;
        if (vhost !== undefined && !isVhostUnchecked) {
          await caller.enter(vhost);
          permit?.(await caller.rightsIn(vhost), request.params as Params<Path>);
        }
        this.#callers.set(request, caller);
      },
      handler: async (request, reply) => {
        const caller = this.#callers.get(request) as Caller;
        const bytes = request.body ?? Buffer.alloc(0);
        const work = handler({
          caller,
          params: request.params as Params<Path>,
          query: (schema) => check(schema, request.query),
          body: async (schema) => check(schema, await parseJson(bytes)),
          bytes,
          request,
          reply,
        });
        const result = await (method === "GET" ? within(READ_TIMEOUT_MS, work) : work);
        if (isLogged) this.logger.info({ ...describeRequest(request), user: caller.name }, "Changed over HTTP");
        return sendJson(reply, result);
      },
    });
  }
}
