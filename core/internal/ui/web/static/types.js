// What the routes of docs/reference/web-api.md answer with.

/** @typedef {{cli: string, account: string, model: string, effort: string}} Agent */
/** @typedef {{variable: string, prompt: string, secret?: boolean, default?: string, optional?: boolean}} Ask */
/** @typedef {{name: string, recipe: boolean, help: string, asks: Ask[], models: string[], free: boolean, signs_in: boolean}} Way */
/** @typedef {{name: string, version: string, error: string, efforts: string[], accounts: string[], ways: Way[]}} Backend */

/** @typedef {{name: string, verse: string, path: string, description: string, shadowed: boolean, error: string}} FlowEntry */
/** @typedef {{workspace: string, last: string, flows: FlowEntry[]}} FlowList */
/** @typedef {{name: string, cli?: string, optional: boolean, needs?: string[], skills?: string[], grant: string, may: string[], chosen: Agent, project: string, unfit: Record<string, string>}} Role */
/** @typedef {{name: string, optional: boolean, grant: string, may: string[], needs: string, chosen: string, project: string}} EnvRole */
/** @typedef {{name: string, type: string, help?: string, default: string, required: boolean, choices?: string[], min: string, max: string, secret: boolean, chosen: string, project: string}} Param */

/**
 * @typedef {object} Flow
 * @property {string} name
 * @property {string} path
 * @property {string} description
 * @property {string} doc
 * @property {string} language
 * @property {string} resume how it is resumed, in words
 * @property {string} grant of its own commands
 * @property {string[]} may that grant in plain words
 * @property {boolean} endless
 * @property {boolean} needs_task
 * @property {boolean} takes_task
 * @property {Role[]} roles
 * @property {EnvRole[]} envs
 * @property {Param[]} params
 * @property {Param[]} budget
 * @property {{name: string, command: string, forge: boolean}[]} trusted
 * @property {string} destination where the project has the work go
 */

/** @typedef {{cli: string, name: string, way: string, recipe: string, route: string, url: string, fingerprints: Record<string, string>, adopted: boolean, stored: boolean, takes_key: boolean, takes_url: boolean, own_models: string[], refused_at?: string, resting_until?: string, quota?: Reading, error: string}} Account */
/** @typedef {{windows: {name: string, used: number}[], seen_at: string}} Reading */
/** @typedef {{spec: string, to: string[], agents: Agent[], tries: number, policy: string, timeout: string}} Fallback */
/** @typedef {{backend: string, name: string, where: string, workdir: string, image: string, fallback: string[], keys: Record<string, string>, variables: Record<string, string[]>}} Runtime */

/** @typedef {{turns: number, input: number, output: number, cached: number, cost: number | null, unpriced: number}} Figures */
/** @typedef {Figures & {name: string}} Row */
/** @typedef {{total: Figures, runs: number, days: Row[], models: Row[], accounts: Row[]}} Usage */

export {};
