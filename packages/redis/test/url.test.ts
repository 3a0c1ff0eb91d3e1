import { expect, test } from "vitest";
import { parseRedisUrl } from "../dist/url.js";

test.each([
  ["redis://cache", { seeds: [{ host: "cache", port: 6379 }], db: 0, tls: undefined }],
  [" REDIS://cache:7000/3\r\n", { seeds: [{ host: "cache", port: 7000 }], db: 3 }],
  ["redis://[::1]:7000/", { seeds: [{ host: "::1", port: 7000 }] }],
  ["redis://ann:p@ss:w%2Frd@cache", { login: { username: "ann", password: "p@ss:w/rd" } }],
  ["rediss://cache?servername=redis.example", { tls: { servername: "redis.example" } }],
  [
    "redis+sentinel://:data@a,b:5000/main/2?sentinelPassword=x+y",
    {
      seeds: [
        { host: "a", port: 26379 },
        { host: "b", port: 5000 },
      ],
      db: 2,
      login: { password: "data" },
      sentinel: { masterName: "main", login: { password: "x+y" } },
    },
  ],
])("reads %j", (url, target) => {
  expect(parseRedisUrl(url)).toMatchObject(target);
});

test.each([
  ["amqp://u:hunter2@host", "must start with redis://"],
  ["redis://", "HOST or HOST:PORT"],
  ["redis://:hunter2@host:99999", "1 to 65535"],
  ["redis://:hunter2/x@host", "%2F"],
  ["redis://:hunter2#x@host", "%23"],
  ["redis://:hunter2%@host", "%25"],
  ["redis://u:1?hunter2@host", "unknown option"],
  ["redis://hunter2@host", ":PASSWORD@"],
  ["redis://host/orders", "must be a number"],
  ["redis://host?ca=ca.pem", "rediss"],
  ["rediss://host?ca=/no/such/file", "/no/such/file"],
  ["rediss://host?cert=a.pem", "together"],
  ["rediss://host?cert=package.json&key=package.json", "a certificate and its key, in PEM"],
  ["redis+sentinel://host", "MASTER_NAME"],
])("refuses %s without showing the password", (url, hint) => {
  expect(() => parseRedisUrl(url)).toThrow(expect.objectContaining({ code: "invalid_argument" }));
  expect(() => parseRedisUrl(url)).toThrow(hint);
  expect(() => parseRedisUrl(url)).not.toThrow("hunter2");
});
