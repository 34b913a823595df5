// The shapes of the runs in docs/reference/web-api.md.

/** @typedef {{duration: string | null, cost: number | "Infinity" | null, output_tokens: number | null, quota?: string, graceful: boolean}} Budget */
/** @typedef {{role: string, cli: string, account: string, model: string, effort: string, cli_version: string}} Agent */

/**
 * @typedef {{name: string, state: string, reason: string, flow: string, task: string, workspace: string, dir: string,
 *   began_at: string, ended_at: string | null, picked_up: string, fenced: boolean, imported: boolean, agents: Agent[], envs: string[],
 *   params: Record<string, unknown>, budget: Budget, usage: {cost: number | null, output_tokens: number, seconds: number} | null,
 *   branch?: {name: string, workdir: string}, pull_request?: string, continues?: string, standing: string, needs: string, undone: boolean,
 *   waiting: {on: string, text: string, until?: string} | null, total: Total, chain: Part[], latest: string, continued_by: string}} Run
 */

/** @typedef {{cli: string, account: string, model: string, input: number, output: number, cost: number | null}} Share */
/** What a whole chain of resumes has spent; with partial, at least this much. @typedef {{cost: number | null, output_tokens: number, seconds: number, shares: Share[] | null, partial: boolean}} Total */
/** One epic of a chain of resumes. @typedef {{name: string, state: string, reason: string, began_at: string, cost: number | null, seconds: number}} Part */
/** @typedef {{columns: string[], rows: string[][]}} Table */

/**
 * A run as its own page gets it. An action is "" if it is offered, and otherwise says why not.
 * @typedef {Run & {value: unknown, table: Table | null, actions: Record<"resume" | "continue" | "undo" | "pull_request", string>,
 *   raise: {param: string, was: string, spent: string}[] | null}} WholeRun
 */

/**
 * @typedef {{name: string, title: string, parent?: string, phase?: boolean, state: string, status?: string, winner?: boolean, began?: string, ended?: string,
 *   seconds: number, turns: number, cost: number | null, files: number, added: number, removed: number}} Item
 */
/** @typedef {{count: {total: number, done: number, failed: number, running: number, seconds_left: number | null}, items: Item[] | null, more?: number}} Board */

/**
 * @typedef {{run: string, flow: string, task: string, offset: number, at: number | string, kind: string, agent: string, item: string, step: number,
 *   before: string, match: string, after: string}} Hit
 */

/** @typedef {{step: number, offset: number, kind: string, item: string, agent: string, text: string, began: number, ended: number, failed: boolean, cost: number | null}} TimedStep */

/**
 * @typedef {{refusal: string, conflicts: string[] | null, redo: boolean, files: number, paths: string[] | null, git: boolean, branch: string,
 *   left: string[] | null, caveats: string[] | null, nothing: boolean}} UndoPreview
 */

/**
 * @typedef {{at: number, kind: string, text: string, agent: string, cli: string, model: string, whose: string, cost: number | null,
 *   spent: {output?: number}, account?: string, step?: number, failure?: string, status?: number, seconds?: number, by?: string, question?: string,
 *   how?: string, reason?: string, value?: unknown, trace?: string, success?: boolean, item?: string, housekeeping?: boolean,
 *   work?: {state: string, cost?: number}}} RunEvent
 */

/** @typedef {{offset: number, next: number, cut?: number, event: RunEvent}} Line */
/** @typedef {{records: Line[], from: number, to: number, more: boolean}} Lines */
/** @typedef {{id: string, role: string, text: string, options: string[] | null, item?: string}} Question */

/**
 * @typedef {{state: string, budget: Budget, usage: {input: number, output: number, cache_read?: number, cache_write?: number, cost: number | null},
 *   seconds: number, ticking: boolean, at: string, starts_at?: string, away: boolean, claim: string, questions: Question[] | null,
 *   sessions: {key: string, role: string, item?: string, since?: string, waiting: string[] | null}[] | null, resting: {account: string, until: string, why: string}[] | null,
 *   board: Board, quota_used: number, quotas: (import("../types.js").Reading & {account: string})[] | null}} Status
 */

/** @typedef {{step: number, files: number, added: number, removed: number}} DiffSize */

/**
 * A turn, or with no agent a command. It has seconds once it is over.
 * @typedef {{step: number, agent: string, text: string, offset: number, at: number, seconds?: number, cost?: number | null, output?: number,
 *   failed?: boolean, diff?: DiffSize, item?: string, housekeeping?: boolean}} Step
 */

/** A step or an event's offset to show, and the item to follow from now on, or "" for all. @typedef {{step?: number, offset?: number, item?: string}} Place */
/** @typedef {(tab: string, place?: Place) => void} Go shows a tab of the run's page, or with "" the same one */
/** @typedef {{node: HTMLElement, show(place: Place): unknown}} Panel */

export {};
