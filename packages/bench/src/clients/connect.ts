import type { Client, Endpoint, RoutingClient } from "./client.js";

// Loaded on demand, so that a load process holds only its own subject's library.

export async function connectRouting(endpoint: Endpoint): Promise<RoutingClient> {
  if (endpoint.client === "sdk") return (await import("./sdk.js")).connectSdk(endpoint);
  return (await import("./amqp.js")).connectAmqp(endpoint);
}

export async function connectClient(endpoint: Endpoint): Promise<Client> {
  if (endpoint.client === "bullmq") return (await import("./bullmq.js")).connectBullmq(endpoint);
  if (endpoint.client === "jetstream") return (await import("./jetstream.js")).connectJetstream(endpoint);
  return connectRouting(endpoint);
}
