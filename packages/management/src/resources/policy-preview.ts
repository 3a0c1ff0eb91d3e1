import { isDeepStrictEqual } from "node:util";
import type { QueueRow } from "@warrenmq/admin";
import { mapInTurns } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import { checkPolicy, effectivePolicy, optionsInForce, type Policy, policyFor, queueTypeOf } from "@warrenmq/core";
import { z } from "zod";
import type { Context } from "../context.js";
import type { Routes } from "../http/routes.js";
import { PolicyBody } from "./policies.js";

/** Without a policy, it is the deletion that is previewed. */
const PreviewBody = z.object({ policy: PolicyBody.optional() });

/** The first of the new settings that would take messages from the queue. */
function lossIn(queue: QueueRow, next: Api.Table): Api.PolicyLoss | undefined {
  const { name, features, consumers, messages_ready: ready, message_bytes_ready: size } = queue;
  const limit = (key: string, of = next): number => Number(of[key] ?? Number.POSITIVE_INFINITY);
  const isTightened = (key: string): boolean => limit(key) < limit(key, features);
  const loss = (setting: Api.PolicyLoss["setting"], holds: number): Api.PolicyLoss => ({
    queue: name,
    setting,
    limit: limit(setting),
    holds,
  });
  const dropsHead = (next.overflow ?? "drop-head") === "drop-head";
  if (dropsHead && ready > limit("max-length")) return loss("max-length", ready);
  if (dropsHead && size > limit("max-length-bytes")) return loss("max-length-bytes", size);
  const waiting = ready + queue.messages_retrying + queue.messages_delayed;
  if (waiting > 0 && isTightened("message-ttl")) return loss("message-ttl", waiting);
  return consumers === 0 && isTightened("expires") ? loss("expires", waiting) : undefined;
}

export function policyPreview(routes: Routes, { admin: { topology }, broker }: Context): void {
  routes.post(
    "/policies/:vhost/:name/preview",
    { role: "policymaker", isLogged: false },
    async ({ params: { vhost, name }, body }): Promise<Api.PolicyPreview> => {
      const { policy: draft } = await body(PreviewBody);
      const rows = await topology.queueDefinitions(vhost);
      const { definitions } = broker.vhost(vhost);
      const policies = [...definitions.policies.values()].filter((other) => other.name !== name);
      if (draft) {
        const policy = { ...draft, name, applyTo: draft["apply-to"] as Policy["applyTo"] };
        checkPolicy(policy);
        policies.push(policy);
      }
      const nextOptions = new Map<string, Api.Table>();
      const changed = await mapInTurns(rows, (row) => {
        const queue = definitions.queues.get(row.name);
        if (!queue) return undefined;
        const policy = policyFor(policies, queue.name, queueTypeOf(queue));
        const next = optionsInForce(queue, effectivePolicy(policy, definitions.operatorPolicyOfQueue(queue)));
        nextOptions.set(row.name, next);
        return isDeepStrictEqual(next, row.features) ? undefined : row;
      });
      const losses = await mapInTurns(await topology.withCounts(changed), (queue) =>
        lossIn(queue, nextOptions.get(queue.name) ?? {}),
      );
      return { changed: changed.map((queue) => queue.name), losses };
    },
  );
}
