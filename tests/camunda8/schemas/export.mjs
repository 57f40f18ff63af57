// Writes each request and reply schema of the vendor's client as NAME.json, made strict.
import { writeFileSync } from "node:fs";
import { toJSONSchema } from "zod";
// The package does not export its schemas, and this name is a build hash: hence the pinned version.
import * as schemas from "./node_modules/@camunda8/orchestration-cluster-api/dist/zod.gen-UYZKIAHB.js";

// Two closed objects cannot both hold, so an intersection becomes one object.
function merge(left, right) {
  if (left.anyOf) return { anyOf: left.anyOf.map((choice) => merge(choice, right)) };
  if (right.anyOf) return { anyOf: right.anyOf.map((choice) => merge(left, choice)) };
  if (!left.properties || !right.properties) return { allOf: [left, right] };
  const required = [...new Set([...(left.required ?? []), ...(right.required ?? [])])];
  const properties = { ...right.properties, ...left.properties };
  return { type: "object", properties, ...(required.length && { required }) };
}

function flatten(_name, node) {
  return node?.allOf ? node.allOf.reduce(merge) : node;
}

function close(_name, node) {
  return node?.type === "object" && node.properties ? { ...node, additionalProperties: false } : node;
}

// The generator writes an int64 as a coerced number and an int32 as a plain one.
function bound({ zodSchema, jsonSchema }) {
  if (jsonSchema.type === "integer" && !zodSchema._zod.def.coerce) {
    jsonSchema.minimum = Math.max(jsonSchema.minimum, -(2 ** 31));
    jsonSchema.maximum = Math.min(jsonSchema.maximum, 2 ** 31 - 1);
  }
}

for (const [name, schema] of Object.entries(schemas)) {
  if (!/(Data|Response|ProblemDetail)$/.test(name)) continue;
  const exported = toJSONSchema(schema, {
    target: "draft-4", // Later drafts take 1.0 for an integer.
    io: name.endsWith("Data") ? "input" : "output", // A request may leave out what has a default.
    unrepresentable: "any",
    override: bound,
  });
  const flat = JSON.parse(JSON.stringify(exported), flatten);
  writeFileSync(`${name.slice(1)}.json`, JSON.stringify(flat, close));
}
