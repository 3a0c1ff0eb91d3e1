import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";

/** An HTTP client that, unlike fetch, may set any header. A string or Buffer body is sent as it is. */
export function httpClient(url: string, login: string | null = "guest:guest", options: https.RequestOptions = {}) {
  const send = async (method: string, path: string, body?: unknown, headers = {}) => {
    const request = (url.startsWith("https") ? https : http).request(url, {
      method,
      path,
      auth: login,
      headers: { "content-type": "application/json", ...headers },
      ...options,
    });
    request.end(typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body));
    const [response] = await once(request, "response");
    const reply = await text(response);
    const isJson = response.headers["content-type"]?.includes("json");
    return { status: response.statusCode, headers: response.headers, body: isJson ? JSON.parse(reply) : reply };
  };
  const call = (method: string, path: string, body?: unknown, headers = {}) =>
    send(method, `/api${path}`, body, headers);
  const succeed = (method: string) => async (path: string, body?: unknown) => {
    const reply = await call(method, path, body);
    if (reply.status >= 300) throw new Error(`${method} ${path}: ${reply.status} ${JSON.stringify(reply.body)}`);
    return reply.body;
  };
  const publish = (vhost: string, routing_key: string, payload: string, properties = {}, exchange = "amq.default") =>
    succeed("POST")(`/exchanges/${vhost}/${exchange}/publish`, {
      routing_key,
      payload,
      payload_encoding: "string",
      properties,
    });
  return {
    send,
    call,
    publish,
    get: succeed("GET"),
    put: succeed("PUT"),
    post: succeed("POST"),
    delete: succeed("DELETE"),
  };
}
