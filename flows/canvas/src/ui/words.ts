export const count = (number: number, noun: string) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export const spelledOut = (key: string) =>
  sentence(key.replaceAll("_", " ")).replace(/^(Url|Json)\b/, (word) => word.toUpperCase());

export function duration(ms: number): string {
  if (ms < 1000) return ms < 1 ? "<1 ms" : `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return minutes < 2880
    ? `${Math.floor(minutes / 60)} h ${minutes % 60} min`
    : count(Math.floor(minutes / 1440), "day");
}

export const between = (from: string, to: string) => Date.parse(to) - Date.parse(from);

/** The name, or the first of name_2, name_3… that is not taken. */
export function freeName(name: string, taken: Set<string>): string {
  if (!taken.has(name)) return name;
  const stem = name.replace(/_\d+$/, "");
  let number = 2;
  while (taken.has(`${stem}_${number}`)) number++;
  return `${stem}_${number}`;
}
