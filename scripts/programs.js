// The programs that Warren and its checks need, and how to get them. Runs before `npm ci`, so it uses only Node.
import { spawnSync } from "node:child_process";

/** `probe` succeeds where the program is installed; `packages` names it for each package manager. */
export const programs = {
  redis: {
    name: "redis-server",
    probe: ["redis-server", "--version"],
    packages: { "apt-get": "redis-server", dnf: "/usr/bin/redis-server", apk: "redis", brew: "redis" },
  },
  pika: {
    name: "Python's pika",
    probe: ["/usr/bin/python3", "-c", "import pika"],
    packages: { "apt-get": "python3-pika", dnf: "python3-pika", apk: "py3-pika" },
  },
  chromium: {
    name: "Chromium",
    probe: ["chromium", "--version"],
    packages: { "apt-get": "chromium", dnf: "chromium", apk: "chromium", brew: "chromium" },
  },
  compiler: {
    name: "a C compiler",
    probe: ["cc", "--version"],
    packages: { "apt-get": "gcc libc6-dev", dnf: "gcc", apk: "gcc musl-dev" },
  },
  openssl: {
    name: "openssl",
    probe: ["openssl", "version"],
    packages: { "apt-get": "openssl", dnf: "openssl", apk: "openssl", brew: "openssl" },
  },
  postgres: {
    name: "Postgres",
    probe: ["sh", "-c", "command -v initdb || ls /usr/lib/postgresql/*/bin/initdb"],
    packages: { "apt-get": "postgresql", dnf: "postgresql-server", apk: "postgresql", brew: "postgresql" },
  },
  prometheus: {
    name: "Prometheus",
    probe: ["promtool", "--version"],
    packages: { "apt-get": "prometheus", dnf: "prometheus", apk: "prometheus", brew: "prometheus" },
  },
  luacheck: {
    name: "luacheck",
    probe: ["luacheck", "--version"],
    packages: { "apt-get": "lua-check", apk: "luacheck", brew: "luacheck" },
  },
};

const managers = [
  { name: "brew", install: ["install"] },
  { name: "apt-get", asRoot: true, refresh: ["update", "-qq"], install: ["install", "-y", "--no-install-recommends"] },
  { name: "dnf", asRoot: true, install: ["install", "-y"] },
  { name: "apk", asRoot: true, install: ["add"] },
];

export const succeeds = ([command, ...args], options = { stdio: "ignore" }) =>
  spawnSync(command, args, options).status === 0;

const absent = (wanted) => wanted.filter((program) => !succeeds(program.probe));
const names = (list) => list.map((program) => program.name).join(", ");

/** Installs those of `wanted` that are missing. Where it cannot, returns a line that tells the user what to do. */
export function installPrograms(wanted) {
  const missing = absent(wanted);
  if (missing.length === 0) return undefined;

  const manager = managers.find(({ name }) => succeeds([name, "--version"]));
  const packages = missing.flatMap((program) => program.packages[manager?.name]?.split(" ") ?? []);
  if (packages.length === 0) return `Missing: ${names(missing)}. Install with your system's package manager.`;

  const sudo = manager.asRoot && process.getuid() !== 0 ? ["sudo"] : [];
  const install = [...sudo, manager.name, ...manager.install, ...packages];
  // Without a terminal nobody could answer sudo's question.
  const allowed = sudo.length === 0 || succeeds(process.stdin.isTTY ? ["sudo", "-V"] : ["sudo", "-n", "true"]);
  if (allowed) {
    console.error(`Missing: ${names(missing)}. Installing with: ${install.join(" ")}`);
    const options = { stdio: ["inherit", 2, 2], env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } };
    if (manager.refresh) succeeds([...sudo, manager.name, ...manager.refresh], options);
    succeeds(install, options);
  }

  const left = absent(missing);
  return left.length === 0 ? undefined : `Missing: ${names(left)}. Install with: ${install.join(" ")}`;
}
