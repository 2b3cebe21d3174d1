// Memory for an assistant, over HTTP. First generate its types from the server's OpenAPI document:
//   curl -H "Authorization: Bearer $REMANENT_TOKEN" $REMANENT_DB/openapi.json > openapi.json
//   npx openapi-typescript openapi.json --default-non-nullable false -o remanent.d.ts
import createClient from "openapi-fetch";
import type { paths } from "./remanent.js";

const memory = createClient<paths>({
  baseUrl: process.env.REMANENT_DB,
  headers: { Authorization: `Bearer ${process.env.REMANENT_TOKEN}` },
});
const [user = "ana", said = "I am allergic to peanuts."] = process.argv.slice(2);
const params = { header: { "Remanent-Within": `users/${encodeURIComponent(user)}` } };

const captured = await memory.POST("/v1/capture", { params, body: { messages: [{ role: "user", content: said }] } });
if (captured.error) throw new Error(captured.error.error.message);

const { data, error } = await memory.POST("/v1/recall", { params, body: { query: "allergic", where: {} } });
if (error) throw new Error(error.error.message);
for (const hit of data.hits) console.log(`${hit.space}: ${hit.text}`);
