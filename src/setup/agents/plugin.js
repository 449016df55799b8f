// git-abcd plugin for OpenCode. `git abcd uninstall --agent opencode` removes it.
// It asks git-abcd before each edit, and does nothing where that is not installed.
import { execFile } from "node:child_process";

const EDITING_TOOLS = new Set(["write", "edit", "multiedit", "apply_patch"]);

function askHook(cwd, payload) {
  return new Promise((resolve) => {
    const hook = execFile("git-abcd", ["hook", "opencode"], { cwd, timeout: 30_000 }, (failure, reply) => {
      try {
        resolve(failure ? {} : JSON.parse(reply));
      } catch {
        resolve({});
      }
    });
    hook.stdin?.on("error", () => {});
    hook.stdin?.end(JSON.stringify({ cwd, ...payload }));
  }).catch(() => ({}));
}

export async function Abcd({ directory }) {
  const warningByCall = new Map();
  const briefingBySession = new Map();
  return {
    async "tool.execute.before"(call, { args }) {
      if (!EDITING_TOOLS.has(call.tool)) return;
      const reply = await askHook(directory, { tool: call.tool, args, session_id: call.sessionID });
      if (reply.deny) throw new Error(reply.deny);
      if (reply.warn) warningByCall.set(call.callID, reply.warn);
    },
    async "tool.execute.after"(call, result) {
      const warning = warningByCall.get(call.callID);
      if (warningByCall.delete(call.callID)) result.output = `${result.output}\n${warning}`;
    },
    // This runs before every request to the model.
    async "experimental.chat.system.transform"(request, prompt) {
      const session = request?.sessionID;
      if (!briefingBySession.has(session)) {
        briefingBySession.set(session, askHook(directory, { hook_event_name: "SessionStart", session_id: session }));
      }
      const { context } = await briefingBySession.get(session);
      if (context) prompt.system.push(context);
    },
  };
}
