// Calling operations. The session's secret stays in this tab: a cookie would go to every port of this host.

import { showDegraded } from "./notices.js";

export class Failure extends Error {
  constructor({ code, message, hint }) {
    super(message);
    Object.assign(this, { code, hint });
  }
}

/** The operation waits for approval, so it has no result yet. */
export class Held extends Error {
  constructor({ pending, why }) {
    super(why);
    this.pending = pending;
  }
}

async function post(path, secret, body) {
  let response, answer;
  try {
    response = await fetch(path, {
      method: "POST",
      headers: { authorization: `Bearer ${secret}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    answer = await response.json();
  } catch (cause) {
    const hint = "Start `remanent ui` again, and open the link that it prints.";
    throw new Failure({ code: "unavailable", message: `Remanent does not answer (${cause.message}).`, hint });
  }
  if (!response.ok) throw new Failure(answer.error);
  return answer;
}

export async function signIn(code) {
  sessionStorage.setItem("secret", (await post("/session", encodeURIComponent(code), {})).secret);
}

export function requireSession() {
  if (sessionStorage.getItem("secret")) return;
  const hint = "Press Enter in the terminal where `remanent ui` runs, and open the link that it prints.";
  throw new Failure({ code: "unauthenticated", message: "This tab is not signed in.", hint });
}

export async function call(operation, args = {}) {
  const result = await post(`/v1/${operation}`, sessionStorage.getItem("secret"), args);
  result.degraded.forEach(showDegraded);
  if (result.pending) throw new Held(result);
  return result;
}
