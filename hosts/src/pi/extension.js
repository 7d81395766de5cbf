import { ask, judge } from "../bridge/bridge.js";

/**
 * @typedef {object} Context
 * @property {string} cwd
 * @property {boolean} hasUI
 * @property {() => void} abort
 * @property {{getSessionId(): string}} sessionManager
 * @property {{confirm(title: string, message: string): Promise<boolean>, notify(message: string): void}} ui
 *
 * @typedef {{toolName: string, toolCallId: string, input: Record<string, unknown>}} ToolCall
 * @typedef {{type: string, text?: string}} Content
 * @typedef {object} Events
 * @property {ToolCall} tool_call
 * @property {ToolCall & {content: Content[], structuredContent?: unknown}} tool_result
 * @property {object} turn_end
 * @property {{source: string}} input
 * @property {{prompt?: string}} before_agent_start
 * @property {{outcome: string, entries: object[]}} agent_before_settle
 */

/** @param {Context} context */
const caller = (context) => ({ cwd: context.cwd, session_id: context.sessionManager.getSessionId() });

/** @param {string} content */
const note = (content) => ({ customType: "phasewall", content, display: false });

/**
 * @param {{on<Name extends keyof Events>(
 *   name: Name, handler: (event: Events[Name], context: Context) => unknown): void}} pi
 */
export default function (pi) {
  let typed = false;
  let handingOver = false;

  pi.on("tool_call", async ({ toolName, toolCallId, input }, context) => {
    const call = { tool_name: toolName, tool_use_id: toolCallId, can_ask: context.hasUI };
    const answer = await judge({ ...caller(context), ...call }, input);
    const { permissionDecision: decision, permissionDecisionReason: reason = "" } = answer;
    if (decision === "deny" || (decision === "ask" && !(await context.ui.confirm("phasewall", reason)))) {
      return { block: true, reason };
    }
  });

  pi.on("tool_result", async ({ toolName, toolCallId, content, structuredContent }, context) => {
    const output = content.map((part) => part.text ?? "").join("\n");
    const done = { tool_name: toolName, tool_use_id: toolCallId, tool_response: output };
    const { additionalContext: text, continue: goOn } = await ask("PostToolUse", { ...caller(context), ...done });
    handingOver ||= goOn === false;
    if (text) return { content: [...content, { type: "text", text }], structuredContent };
  });

  pi.on("turn_end", (_, context) => {
    if (handingOver) context.abort();
  });

  pi.on("input", ({ source }) => {
    typed = source !== "extension";
  });

  pi.on("before_agent_start", async ({ prompt }, context) => {
    const answer = await ask("UserPromptSubmit", { ...caller(context), prompt, automatic: !typed });
    typed = false;
    if (answer.systemMessage && context.hasUI) context.ui.notify(answer.systemMessage);
    if (answer.additionalContext) return { message: note(answer.additionalContext) };
  });

  pi.on("agent_before_settle", async ({ outcome, entries }, context) => {
    if (outcome !== "completed") return;
    const { reason } = await ask("Stop", caller(context));
    if (reason) return { entries: [...entries, { type: "custom_message", ...note(reason) }], continue: true };
  });
}
