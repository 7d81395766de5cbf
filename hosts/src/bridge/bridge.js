// Written by `phasewall install`, and removed by `phasewall uninstall`. Changes to it are lost.
import { spawn } from "node:child_process";

/** @type {{command: string, timeout: number, phasewall: string}} */
export const SETUP = { command: "", timeout: 0, phasewall: "" };

/**
 * @typedef {object} Answer
 * @property {string} [permissionDecision]
 * @property {string} [permissionDecisionReason]
 * @property {Record<string, unknown>} [updatedInput]
 * @property {string} [additionalContext]
 * @property {string} [systemMessage]
 * @property {boolean} [continue] False when the executor is about to launch the agent anew.
 * @property {string} [reason] Why a stopping agent is sent back to work.
 */

/**
 * Gives one event to phasewall-hook. Every failure comes back as a denial.
 * @param {string} event
 * @param {Record<string, unknown>} payload
 * @returns {Promise<Answer>}
 */
export function ask(event, payload) {
  return new Promise((resolve) => {
    /** @param {unknown} cause @param {string} [message] */
    const fail = (cause, message) =>
      resolve({
        permissionDecision: "deny",
        permissionDecisionReason:
          message || `Blocked by phasewall, whose hook failed (${cause}). To repair, a person can run: phasewall doctor`,
      });
    const hook = spawn("/bin/sh", ["-c", SETUP.command], { cwd: "/", timeout: SETUP.timeout });
    let stdout = "";
    let stderr = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
    hook.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
    hook.on("error", fail);
    hook.on("close", (code, signal) => {
      if (code !== 0) return fail(signal ?? `exit code ${code}`, stderr.trim());
      try {
        const answer = JSON.parse(stdout || "{}");
        resolve({ ...answer, ...answer.hookSpecificOutput });
      } catch (error) {
        fail(error);
      }
    });
    // A hook that exits before it has read everything says why on its own.
    hook.stdin.on("error", () => {});
    hook.stdin.end(JSON.stringify({ hook_event_name: event, ...payload }));
  });
}

/**
 * Asks for the verdict on a call, and rewrites its arguments if the hook says so.
 * @param {Record<string, unknown>} payload
 * @param {Record<string, unknown>} input
 * @returns {Promise<Answer>}
 */
export async function judge(payload, input) {
  // With a copy of this file for the user and one for the project, the second would see the rewritten line.
  const shared = /** @type {{phasewallRewrites?: WeakMap<object, unknown>}} */ (globalThis);
  const rewrites = (shared.phasewallRewrites ??= new WeakMap());
  if (rewrites.has(input) && rewrites.get(input) === input.command) return {};
  const answer = await ask("PreToolUse", { ...payload, tool_input: input });
  if (answer.updatedInput) rewrites.set(input, (input.command = answer.updatedInput.command));
  return answer;
}
