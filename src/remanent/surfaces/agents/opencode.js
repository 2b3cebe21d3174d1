// Remanent's plugin for opencode. It passes each event to `remanent hook`, in the form that Claude Code gives it.
// installed-by: remanent setup
import { execFile } from "node:child_process";

const COMMAND = ["remanent", "hook", "--client", "opencode", "--check", "no"];
const EDITS = ["edit", "write", "apply_patch"];

export const Remanent = async ({ client, directory }) => {
  const sessions = new Map();
  const captures = new Set();

  /** Resolves to the text to inject. A failure is logged, and never reaches the conversation. */
  const send = (name, session, fields = {}) =>
    new Promise((resolve) => {
      const child = execFile(COMMAND[0], COMMAND.slice(1), { cwd: directory, timeout: 90_000 }, (error, output) => {
        if (error) client.app.log({ body: { service: "remanent", level: "error", message: error.message } });
        resolve(error || !output ? "" : (JSON.parse(output).hookSpecificOutput.additionalContext ?? ""));
      });
      const who = session.parent ? { session_id: session.parent, agent_id: session.id } : { session_id: session.id };
      const event = { hook_event_name: name, cwd: directory, timestamp: new Date().toISOString(), ...who, ...fields };
      child.stdin.on("error", () => {}); // the callback reports a process that did not start
      child.stdin.end(JSON.stringify(event));
    });

  const sessionOf = async (id) => {
    if (!sessions.has(id)) {
      const parent = (await client.session.get({ path: { id } })).data?.parentID;
      sessions.set(id, { id, parent, reply: [], runs: [], standing: null });
    }
    return sessions.get(id);
  };

  const capture = (session) => {
    const said = { last_assistant_message: session.reply.splice(0).join("\n\n"), runs: session.runs.splice(0) };
    const sent = send("Stop", session, said).then(() => captures.delete(sent));
    captures.add(sent);
    return sent;
  };

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const session = await sessionOf(sessionID);
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text);
      const prompt = typed.join("\n").replace(/^"([^"]*)"$/, "$1"); // `opencode run` quotes its argument
      session.standing ??= send(session.parent ? "SubagentStart" : "SessionStart", session);
      await session.standing;
      const text = await send("UserPromptSubmit", session, { prompt });
      const id = `${parts.at(-1)?.id ?? "prt_"}m`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    // The system prompt carries the standing part, because a compaction drops the early messages.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const standing = await sessions.get(sessionID)?.standing;
      if (standing) system.push(standing);
    },

    "experimental.text.complete": async ({ sessionID }, { text }) => {
      const session = await sessionOf(sessionID);
      if (!session.isCompacting) session.reply.push(text);
    },

    "experimental.session.compacting": async ({ sessionID }) => {
      (await sessionOf(sessionID)).isCompacting = true;
    },

    // A plugin can add nothing before a tool runs, so its rules come with its result.
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (tool !== "bash" && !EDITS.includes(tool)) return;
      const session = await sessionOf(sessionID);
      const failed = Boolean(result.metadata?.exit);
      const call = { tool_name: tool, tool_input: { command: args.command ?? args.patchText, file_path: args.filePath } };
      session.runs.push({ command: args.command, failed, output: failed ? result.output.slice(0, 20_000) : "" });
      const solved = failed && (await send("PostToolUseFailure", session, { ...call, error: result.output }));
      const rules = await send("PreToolUse", session, call);
      result.output = [result.output, solved, rules].filter(Boolean).join("\n");
    },

    event: async ({ event }) => {
      const session = sessions.get(event.properties?.sessionID);
      if (!session) return;
      if (event.type === "session.idle") {
        session.isCompacting = false;
        if (!session.parent) await capture(session);
      } else if (event.type === "session.compacted") {
        session.isCompacting = false;
        if (!session.parent) session.standing = send("SessionStart", session, { source: "compact" });
      }
    },

    dispose: async () => {
      await Promise.all(captures);
    },
  };
};
