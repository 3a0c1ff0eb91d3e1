export const spell = (count: number): string => count.toLocaleString("en");

/** Three significant digits are all that a benchmark has. */
export const round = (value: number, digits = 3): string =>
  value.toLocaleString("en", { maximumSignificantDigits: digits });
