/** JSON that Redis's cjson can read: it refuses half a surrogate pair, which a JavaScript string may hold. */
export function toLuaJson(value: unknown): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return JSON.stringify(value, (_, item) => (typeof item === "string" ? Buffer.from(item).toString() : item));
}
