import { timeZone } from "./Time";

/** The server draws a flow's charts, so the link tells it which zone's days to count. */
export const statisticsUrl = (flow: string) => `/flows/${flow}/statistics/?timezone=${encodeURIComponent(timeZone())}`;
