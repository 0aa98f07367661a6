// Turns the server's OpenAPI schema into the type `Routes`, which gives each route's request body, reply and error.
// openapi-typescript would need no script, but it calls a compiler API that TypeScript 7 does not have.
import { readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const { paths, components } = JSON.parse(readFileSync("generated/openapi.json", "utf8"));
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const jsonOf = (message) => message?.content?.["application/json"]?.schema;

const routes = {};
for (const [path, operations] of Object.entries(paths)) {
  for (const [method, { requestBody, responses }] of Object.entries(operations)) {
    const reply = [200, 201, 202].map((status) => jsonOf(responses[status])).find(Boolean) ?? { tsType: "void" };
    const body = jsonOf(requestBody) ?? { tsType: "undefined" };
    routes[`${method.toUpperCase()} ${path.replace(/^\/api/, "")}`] = object({
      body,
      reply,
      error: jsonOf(responses.default),
    });
  }
}
const types = await compile({ ...object(routes), components }, "Routes", { additionalProperties: false });
writeFileSync("generated/api.d.ts", types);
