import { ApiError, api } from "./client";
import { isObject, type JsonObject, parse } from "./json";
import type { BriefFlow, Flow, Me } from "./types";

const MAX_FILE_MB = 32;

export const mayEdit = (me: Me) => me.roles.includes("operator");

export const mayRun = (me: Me, flow: BriefFlow) => flow.run_roles?.some((role) => me.roles.includes(role)) ?? true;

/** Saves a flow’s file as a new flow, with a number after its name if that is taken. */
export async function createFlow(file: JsonObject & { name: string }, number = 1): Promise<Flow> {
  try {
    const name = number > 1 ? `${file.name.slice(0, 190)} ${number}` : file.name;
    return await api.post("/flows", { ...file, name });
  } catch (error) {
    if (error instanceof ApiError && error.code === "name_taken") return createFlow(file, number + 1);
    throw error;
  }
}

/** Imports a file that `qadra flow import` would take: an exported flow, or a graph alone. */
export async function importFlow(file: File): Promise<Flow> {
  if (file.size > MAX_FILE_MB * 2 ** 20) throw new Error(`“${file.name}” is larger than ${MAX_FILE_MB} MB.`);
  let content: unknown;
  try {
    content = parse(await file.text());
  } catch (error) {
    throw new Error(`“${file.name}” is not JSON in UTF-8: ${(error as Error).message}`);
  }
  const { format = 1, ...flow } = isObject(content) && "flow_data" in content ? content : { flow_data: content };
  if (format !== 1) throw new Error(`“${file.name}” has format ${JSON.stringify(format)}, and Qadra reads format 1.`);
  if (!isObject(flow.flow_data) || !Array.isArray(flow.flow_data.nodes)) {
    throw new Error(`“${file.name}” is not a flow: it has no list of nodes.`);
  }
  const { name, description } = flow as JsonObject;
  return createFlow({
    ...flow,
    name: String(name || file.name.replace(/\.json$/i, "")),
    description: description ?? "",
  });
}

export function download(name: string, content: unknown) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([`${JSON.stringify(content, null, 2)}\n`], { type: "application/json" }));
  link.download = `${name}.json`;
  link.click();
  URL.revokeObjectURL(link.href);
}

export const exportFlow = async (flow: BriefFlow) => download(flow.name, await api.get(`/flows/${flow.id}/export`));
