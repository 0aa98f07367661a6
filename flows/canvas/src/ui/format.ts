export const pluralize = (number: number, noun: string) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const capitalize = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export const humanize = (key: string) =>
  capitalize(key.replaceAll("_", " ")).replace(/^(Url|Json)\b/, (word) => word.toUpperCase());

export function formatDuration(ms: number): string {
  if (ms < 1000) return ms < 1 ? "<1 ms" : `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return minutes < 2880
    ? `${Math.floor(minutes / 60)} h ${minutes % 60} min`
    : pluralize(Math.floor(minutes / 1440), "day");
}

export const elapsedMs = (from: string, to: string) => Date.parse(to) - Date.parse(from);
