// Calling operations.

import { showDegraded } from "./notices.js";
import { secret } from "./session.js";

/** @import { Arguments, Operation, Result } from "./types.js" */

export class Failure extends Error {
  /** @param {{code: string, message: string, hint: string}} error */
  constructor({ code, message, hint }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

/** The operation waits for approval, so it has no result yet. */
export class Held extends Error {
  /** @param {{pending: string, why: string}} result */
  constructor({ pending, why }) {
    super(why);
    this.pending = pending;
  }
}

/** @param {string} path @param {unknown} body @param {Record<string, string>} headers */
export async function post(path, body, headers = {}) {
  let response;
  let answer;
  try {
    response = await fetch(path, {
      method: "POST",
      headers: { authorization: `Bearer ${secret()}`, "content-type": "application/json", ...headers },
      body: JSON.stringify(body),
    });
    answer = await response.json();
  } catch {
    const hint = "Start `remanent ui` again, and open the link that it prints.";
    throw new Failure({ code: "unavailable", message: "Remanent does not answer.", hint });
  }
  if (!response.ok) throw new Failure(answer.error);
  return answer;
}

/**
 * @template {Operation} Name
 * @param {Name} operation @param {Arguments<Name>} given @param {Record<string, string>} [headers]
 * @returns {Promise<Result<Name>>}
 */
export async function call(operation, given, headers) {
  const result = await post(`/v1/${operation}`, given, headers);
  result.degraded.forEach(showDegraded);
  if (result.pending) throw new Held(result);
  return result;
}
