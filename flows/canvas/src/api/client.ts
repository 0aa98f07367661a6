import type { Routes } from "../../generated/api";
import { parse } from "./json";
import type { Page } from "./types";

export class ApiError extends Error {
  constructor(
    message: string,
    readonly code: string,
    readonly details?: unknown,
  ) {
    super(message);
  }
}

/** A browser lets a request of up to 64 KiB outlive its page. */
const MAX_KEEPALIVE_BYTES = 60_000;

async function send<T>(method: string, path: string, body?: unknown): Promise<T> {
  const isForm = body instanceof FormData;
  const content = isForm ? body : JSON.stringify(body);
  let response: Response;
  let text: string;
  try {
    response = await fetch(`/api${path}`, {
      method,
      headers: isForm ? {} : { "Content-Type": "application/json" },
      body: content,
      keepalive: method === "PUT" && !isForm && new Blob([content as string]).size < MAX_KEEPALIVE_BYTES,
    });
    text = await response.text();
  } catch {
    throw new ApiError("Qadra cannot be reached. Check the connection and try again.", "unreachable");
  }
  if (response.ok) return (text ? parse(text) : undefined) as T;
  if (response.status === 401) {
    throw new ApiError("You are signed out. Sign in from another tab, then try again here.", "unauthenticated");
  }
  if (!response.headers.get("Content-Type")?.includes("json")) {
    throw new ApiError(`The server replied with status ${response.status}.`, "internal");
  }
  const { error }: Routes[keyof Routes]["error"] = JSON.parse(text);
  throw new ApiError(error.message, error.code, error.details);
}

/** Turns the route "POST /flows/{id}/test" into `POST /flows/${string}/test`, which is the type of a path for it. */
type Pattern<Route> = Route extends `${infer Head}{${string}}${infer Tail}`
  ? `${Head}${string}${Pattern<Tail>}`
  : Route;
type Same<A, B> = [A, B] extends [B, A] ? true : false;
type Match<Call> = { [Route in keyof Routes]: Same<Pattern<Route>, Call> extends true ? Route : never }[keyof Routes];
type RouteOf<Method extends string, Path> = Path extends string ? Match<`${Method} ${Path}`> : never;

/** A write takes its body's and its reply's types from its path. A path that is no route is refused as `never`. */
const write =
  <Method extends string>(method: Method) =>
  <Path extends `/${string}`>(
    path: [RouteOf<Method, Path>] extends [never] ? never : Path,
    body?: Routes[RouteOf<Method, Path>]["body"] | FormData,
  ) =>
    send<Routes[RouteOf<Method, Path>]["reply"]>(method, path, body);

export const api = {
  get: <T>(path: string) => send<T>("GET", path),
  post: write("POST"),
  put: write("PUT"),
  patch: write("PATCH"),
  delete: write("DELETE"),
};

/** Behind a proxy a `next` link may name another origin, so only its query is used. */
export const nextPath = (path: string, next: string) => path.replace(/\?.*/, "") + new URL(next).search;

export async function getAllPages<T>(path: string): Promise<T[]> {
  const page = await api.get<Page<T>>(path);
  return page.next ? [...page.results, ...(await getAllPages<T>(nextPath(path, page.next)))] : page.results;
}

export function queryString(parameters: Record<string, string>): string {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const urls = {
  flows: "/flows/",
  flow: (id: string) => `/flows/${id}/`,
  triggers: (flow: string) => `/flows/${flow}/triggers/`,
  executions: (flow = "") => `/executions/${queryString({ flow })}`,
  execution: (id: string) => `/executions/${id}/`,
};
