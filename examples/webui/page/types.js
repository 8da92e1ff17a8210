// The JSON that the daemon sends, as far as the page reads it. This file is only
// for the type checker.

/**
 * @typedef {object} State
 * @property {string} dir
 * @property {{id: string, name: string, reason?: string, fix?: string}[]} offers
 * @property {{id: string, agent: string, title: string, status: string}[]} [chats]
 * @property {Chat} [chat]
 */

/**
 * @typedef {object} Chat
 * @property {string} agent
 * @property {string} status
 * @property {string} access
 * @property {string} model
 * @property {boolean} busy
 * @property {boolean} canSteer
 * @property {Snapshot} transcript Only what has changed.
 * @property {Record<number, string>} markup
 * @property {Review[]} [reviews] Only the new ones.
 * @property {Request[]} [waiting]
 */

/**
 * @typedef {object} Snapshot
 * @property {number} revision
 * @property {{provider?: string, cwd?: string, model?: string, agentVersion?: string}} [session]
 * @property {Turn[]} [turns]
 * @property {{text: string, status: string}[]} [plan]
 * @property {Usage} [usage]
 */

/**
 * @typedef {object} Turn
 * @property {number} key
 * @property {string} status
 * @property {Item[]} [items]
 * @property {string} [stopReason]
 * @property {string[]} [undelivered]
 * @property {{kind: string, message: string, stderr?: string}} [error]
 */

/**
 * @typedef {object} Item
 * @property {number} key
 * @property {string} type
 * @property {string} status
 * @property {string} [text]
 * @property {Tool} [tool]
 * @property {Item[]} [items]
 */

/** @typedef {{name?: string, kind?: string, title?: string, input?: unknown, command?: string, paths?: string[], diffs?: Diff[]}} Call */
/** @typedef {Call & {dir?: string, leavesSandbox?: boolean, rule?: string}} PermissionRequest */
/** @typedef {Call & {output?: string, exitCode?: number, permission?: {allowed: boolean, reason?: string}, answers?: Answer[]}} Tool */
/** @typedef {{question: string, values?: string[], given: boolean}} Answer */
/** @typedef {{id: string, permission?: PermissionRequest, question?: QuestionRequest, markup?: string}} Request */
/** @typedef {{turn: number, files: number, changes?: Change[], problem?: string, overlaps?: boolean, undone?: boolean, forgotten?: boolean}} Review */
/** @typedef {{path: string, kind: string, diff?: string, unsaved?: boolean}} Change */
/** @typedef {{path: string, patch: string}} Diff */
/** @typedef {{inputTokens?: number, cachedInputTokens?: number, outputTokens?: number, costUsd?: number, contextUsed?: number, contextSize?: number, partial?: boolean}} Usage */
/** @typedef {{kind: string, text?: string, server?: string, questions?: Question[]}} QuestionRequest */
/** @typedef {{id: string, text: string, choices?: {label: string, description?: string}[], multiple?: boolean, secret?: boolean}} Question */

export {};
