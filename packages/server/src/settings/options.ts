import { InvalidArgumentError, Option } from "commander";

const UNITS = ["", "k", "m", "g", "t"];

export const integer = (min: number, max: number) => (text: string) => {
  if (/^\s*\d+\s*$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
};

/** An empty variable is usually a template that was not filled in; as a host it would mean every interface. */
function nonEmpty(text: string): string {
  if (text.trim() === "") throw new InvalidArgumentError("Give a value, or leave the setting out.");
  return text.trim();
}

export function formatSize(bytes: number): string {
  const power = bytes && UNITS.findLastIndex((_, each) => bytes % 1024 ** each === 0);
  return `${bytes / 1024 ** power}${UNITS[power]}b`;
}

export const size =
  (min: number, max: number = Number.MAX_SAFE_INTEGER) =>
  (text: string) => {
    const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/.exec(text.trim().toLowerCase()) ?? [];
    const bytes = Math.floor(Number(amount) * 1024 ** UNITS.indexOf(unit));
    if (bytes >= min && bytes <= max) return bytes;
    const most = max === Number.MAX_SAFE_INTEGER ? ", such as 512mb or 4gb" : ` and at most ${formatSize(max)}`;
    throw new InvalidArgumentError(`Give a size of at least ${formatSize(min)}${most}.`);
  };

export const oneOf = (choices: readonly string[]) => (text: string) => {
  if (choices.includes(text.trim())) return text.trim();
  throw new InvalidArgumentError(`Allowed choices are ${choices.join(", ")}.`);
};

/** Items with commas between them. */
export const listOf =
  (parse: (text: string) => string = nonEmpty) =>
  (text: string) =>
    text.split(",").map(parse);

/** A flag that is also a `WARREN_*` variable. */
export function option(flags: string, description: string, parse: (text: string) => unknown = nonEmpty): Option {
  const created = new Option(flags, description).argParser(parse);
  return created.env(`WARREN_${created.name().toUpperCase().replaceAll("-", "_")}`);
}
