/** qadra/web/static/qadra/times.js, which every page loads, has the one format of times and the viewer's zone. */
declare const qadraTimes: {
  zone: string;
  format: (at: Date, withSeconds?: boolean) => string;
  describe: (at: Date) => string;
};

export const timeZone = () => qadraTimes.zone;

/** Returns a time to the minute, or the text itself if it is no time. */
export const formatTime = (at: string) => (Number.isNaN(Date.parse(at)) ? at : qadraTimes.format(new Date(at)));

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

function formatRelative(date: Date): string {
  const seconds = (date.getTime() - Date.now()) / 1000;
  if (Math.abs(seconds) > 14 * 86_400) return qadraTimes.format(date);
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (unit) return relative.format(Math.round(seconds / unit[1]), unit[0]);
  return seconds > 5 ? "within a minute" : "just now";
}

/** Shows how long ago a time was, or its date once that is two weeks off. */
export function Time({ at }: { at: string }) {
  const date = new Date(at);
  return (
    <time dateTime={at} title={qadraTimes.describe(date)}>
      {formatRelative(date)}
    </time>
  );
}

/** Shows a time to the second. */
export function Moment({ at }: { at: string }) {
  const date = new Date(at);
  return (
    <time dateTime={at} title={qadraTimes.describe(date)}>
      {qadraTimes.format(date, true)}
    </time>
  );
}
