/** Fills in `{username}` and `{vhost}`. They are matched literally, so a user named `.*` gains nothing. */
export function expandTopicPattern(source: string, user: string, vhost: string): string {
  return source.replace(/\{(username|vhost)\}/g, (_, variable) =>
    (variable === "username" ? user : vhost).replace(/[\\^$.*+?()[\]{}|-]/g, "\\$&"),
  );
}
