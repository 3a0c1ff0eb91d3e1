const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

export const count = (value: number): string => whole.format(value);
export const shortCount = (value: number): string => compact.format(value);
export const rate = (value: number): string => `${value < 100 ? tenths.format(value) : count(Math.round(value))}/s`;
export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const dateTime = (epochMs: number): string => new Date(epochMs).toLocaleString();
export const timeOfDay = (epochMs: number): string => new Date(epochMs).toLocaleTimeString();
export const exchangeName = (name: string): string => name || "(default)";
export const text = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

function scaled(value: number, units: [size: number, name: string][]): string {
  const [size, name] = units.findLast(([size], index) => index === 0 || value >= size) ?? [1, ""];
  return `${tenths.format(value / size)} ${name}`;
}

export const bytes = (value: number): string =>
  scaled(
    value,
    ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [1024 ** power, name]),
  );

const TIME_UNITS: [ms: number, name: string][] = [
  [1, "ms"],
  [1000, "s"],
  [60_000, "min"],
  [3_600_000, "h"],
  [86_400_000, "d"],
];

export const duration = (ms: number): string => scaled(Math.max(0, Math.round(ms)), TIME_UNITS);

/** For a setting, which must not be rounded. */
export const exactDuration = (ms: number): string =>
  TIME_UNITS.flatMap(([size, name], index) => {
    const amount = Math.floor((ms % (TIME_UNITS[index + 1]?.[0] ?? Number.POSITIVE_INFINITY)) / size);
    return amount ? `${count(amount)} ${name}` : [];
  })
    .reverse()
    .join(" ") || "0 ms";

const NAMED = 8;

export const someOf = (names: readonly string[], total = names.length): string =>
  names.slice(0, NAMED).join(", ") + (total > NAMED ? ` and ${count(total - NAMED)} more` : "");

export const relative = (epochMs: number): string =>
  epochMs > Date.now() ? `in ${duration(epochMs - Date.now())}` : `${duration(Date.now() - epochMs)} ago`;

export const pairs = (table: Record<string, unknown>, separator = ", "): string =>
  Object.entries(table)
    .map(([name, value]) => `${name}=${text(value)}`)
    .join(separator);
