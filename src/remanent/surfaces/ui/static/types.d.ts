// The types of the operations, from the OpenAPI document. `scripts/check-page` generates the file that this imports.

import type { components, operations } from "../../../../../build/openapi.js";

type Json<T> = T extends { content: { "application/json": infer Body } } ? Body : never;

export type Operation = Exclude<keyof operations, "export">;
export type Arguments<Name extends Operation> = Json<NonNullable<operations[Name]["requestBody"]>>;
export type Result<Name extends Operation> = Json<operations[Name]["responses"][200]>;
export type Memory = components["schemas"]["Record"];
export type Hit = components["schemas"]["Hit"];
export type Request = components["schemas"]["ApprovalRequest"];
export type Route = { view: string; id: string; parameters: URLSearchParams };
export type Step = { source: string; to: string; needs_reason: boolean; needs_evidence: boolean };
export type Kind = { states: string[]; transitions: Step[]; revisable: boolean; container: boolean };
