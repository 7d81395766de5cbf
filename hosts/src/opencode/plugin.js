import { ask, judge, SETUP } from "../bridge/bridge.js";

/**
 * @typedef {{tool: string, sessionID: string, callID: string}} ToolCall
 * @typedef {{type: string, text?: string, synthetic?: boolean}} Part
 * @typedef {{sessionID?: string, info?: {id: string, parentID?: string}}} EventProperties
 * @typedef {{session: {promptAsync(request: object): Promise<unknown>}}} Client
 */

/** @param {{directory: string, client: Client}} opencode */
export const Phasewall = async ({ directory, client }) => {
  /** @type {Map<string, string>} The conversation that each subagent's session belongs to. */
  const roots = new Map();
  /** @type {Set<string>} Sessions whose turn was broken off, and so are not sent back to work. */
  const failed = new Set();
  let handingOver = false;
  /** @param {string} id */
  const caller = (id) => ({ cwd: directory, session_id: roots.get(id) ?? id, agent_id: roots.has(id) ? id : null });

  return {
    /** @param {{mcp?: Record<string, object>}} config */
    config: async (config) => {
      config.mcp = { phasewall: { type: "local", command: [SETUP.phasewall, "mcp"] }, ...config.mcp };
    },

    /** @param {{sessionID?: string}} input @param {{env: Record<string, string>}} output */
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.PHASEWALL_OPENCODE_SESSION = caller(sessionID).session_id;
    },

    /** @param {ToolCall} call @param {{args: Record<string, unknown>}} output */
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const answer = await judge({ ...caller(sessionID), tool_name: tool, tool_use_id: callID }, args);
      if (answer.permissionDecision === "deny" || answer.permissionDecision === "ask") {
        throw new Error(answer.permissionDecisionReason);
      }
    },

    /** @param {ToolCall} call @param {{output?: string, content?: Part[]}} [result] */
    "tool.execute.after": async ({ tool, sessionID, callID }, result) => {
      const done = { tool_name: tool, tool_use_id: callID, tool_response: result?.output ?? result?.content };
      const { additionalContext: text, continue: goOn } = await ask("PostToolUse", { ...caller(sessionID), ...done });
      handingOver ||= goOn === false;
      if (!text || !result) return;
      if (result.content) result.content.push({ type: "text", text });
      else result.output = `${result.output}\n\n${text}`;
    },

    // This runs before each request to the model, when the last tool's result has been saved.
    "chat.params": async () => {
      if (handingOver) throw new Error("The workflow has moved on.");
    },

    /** @param {{sessionID: string}} input @param {{message: {id: string}, parts: Part[]}} output */
    "chat.message": async ({ sessionID }, { message, parts }) => {
      failed.delete(sessionID);
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (typed.length === 0) return;
      const prompt = typed.map((part) => part.text).join("\n");
      const { additionalContext: text } = await ask("UserPromptSubmit", { ...caller(sessionID), prompt });
      const place = { id: `prt_${message.id.slice(4)}pw`, sessionID, messageID: message.id };
      if (text) parts.push({ ...place, type: "text", text, synthetic: true });
    },

    /** @param {{event: {type: string, properties: EventProperties}}} input */
    event: async ({ event: { type, properties } }) => {
      const { info, sessionID: id } = properties;
      if (type.startsWith("session.") && info?.parentID) roots.set(info.id, caller(info.parentID).session_id);
      if (type === "session.error" && id) failed.add(id);
      if (type !== "session.idle" || !id || roots.has(id) || failed.has(id)) return;
      const { reason: text } = await ask("Stop", caller(id));
      const parts = [{ type: "text", text, synthetic: true }];
      if (text) await client.session.promptAsync({ path: { id }, body: { parts } });
    },
  };
};
