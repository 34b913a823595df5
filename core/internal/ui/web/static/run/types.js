// The shapes of the runs in docs/web-api.md.

/** @typedef {{duration: string | null, cost: number | "Infinity" | null, output_tokens: number | null, quota?: string, graceful: boolean}} Budget */
/** @typedef {{role: string, cli: string, account: string, model: string, effort: string, cli_version: string}} Agent */

/**
 * @typedef {{name: string, state: string, reason: string, flow: string, task: string, workspace: string, dir: string,
 *   began_at: string, ended_at: string | null, picked_up: string, fenced: boolean, imported: boolean, agents: Agent[], envs: string[],
 *   params: Record<string, unknown>, budget: Budget, usage: {cost: number | null, output_tokens: number, seconds: number} | null,
 *   branch?: {name: string, workdir: string}, pull_request?: string, continues?: string, value?: unknown, resumable?: boolean}} Run
 */

/**
 * @typedef {{at: number, kind: string, text: string, agent: string, cli: string, model: string, whose: string, cost: number | null,
 *   spent: {output?: number}, account?: string, step?: number, failure?: string, status?: number, seconds?: number, by?: string, question?: string,
 *   how?: string, reason?: string, value?: unknown, trace?: string, success?: boolean}} RunEvent
 */

/** @typedef {{offset: number, next: number, cut?: number, event: RunEvent}} Line */
/** @typedef {{records: Line[], from: number, to: number, more: boolean}} Lines */
/** @typedef {{id: string, role: string, text: string, options: string[] | null}} Question */

/**
 * @typedef {{state: string, budget: Budget, usage: {input: number, output: number, cache_read?: number, cache_write?: number, cost: number | null},
 *   seconds: number, ticking: boolean, at: string, starts_at?: string, away: boolean, claim: string, questions: Question[] | null,
 *   sessions: {key: string, role: string, since?: string, waiting: string[] | null}[] | null, resting: {account: string, until: string, why: string}[] | null,
 *   quota_used: number, quotas: (import("../types.js").Reading & {account: string})[] | null}} Status
 */

/** @typedef {{step: number, files: number, added: number, removed: number}} DiffSize */

/**
 * A turn, or with no agent a command. It has seconds once it is over.
 * @typedef {{step: number, agent: string, text: string, offset: number, at: number, seconds?: number, cost?: number | null, output?: number,
 *   failed?: boolean, diff?: DiffSize}} Step
 */

/** @typedef {(tab: string, step?: number) => void} Go shows a tab of the run's page */
/** @typedef {{node: HTMLElement, show(step?: number): unknown}} Panel */

export {};
