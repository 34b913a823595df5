// The globals of a workflow. This function returns another, which runs a compiled script.
(function (host) {
  const maxItems = 4096
  const { stringify, parse } = JSON

  function listOf(name, items) {
    if (!Array.isArray(items)) throw new TypeError(`${name}() takes a list first`)
    if (items.length > maxItems) throw new RangeError(`${name}() takes ${maxItems} items at most, and got ${items.length}`)
    return Array.from(items)
  }

  async function orNull(place, work) {
    try {
      return await work()
    } catch (error) {
      host.dropped(place, error)
      return null
    }
  }

  function show(value) {
    if (typeof value !== 'object' || value === null || value instanceof Error) return String(value)
    try {
      return stringify(value)
    } catch {
      return String(value)
    }
  }

  const log = (...values) => { host.log(values.map(show).join(' ')) }
  const copy = value => value === undefined ? value : parse(stringify(value) ?? 'null')
  const { total, spent, setTimeout, clearTimeout } = host

  Object.assign(globalThis, {
    agent: host.agent,
    log,
    console: { log, info: log, warn: log, error: log, debug: log },
    phase(title) { host.phase(String(title)) },

    async parallel(functions) {
      functions = listOf('parallel', functions)
      if (functions.some(f => typeof f !== 'function')) {
        throw new TypeError('parallel() takes functions; write () => agent(…), not agent(…)')
      }
      return Promise.all(functions.map((f, i) => orNull(`item ${i} of parallel()`, f)))
    },

    async pipeline(items, ...stages) {
      items = listOf('pipeline', items)
      if (stages.some(stage => typeof stage !== 'function')) throw new TypeError('each stage of pipeline() must be a function')
      return Promise.all(items.map((item, i) => orNull(`item ${i} of pipeline()`, async () => {
        let value = item
        for (const stage of stages) {
          if (value === null) break
          value = await stage(value, item, i)
        }
        return value
      })))
    },

    budget: Object.freeze({
      total: total === Infinity ? null : total,
      spent: () => spent(),
      remaining: () => Math.max(0, total - spent()),
    }),

    setTimeout(callback, delay, ...rest) {
      if (typeof callback !== 'function') throw new TypeError('setTimeout() takes a function first')
      return setTimeout(() => callback(...rest), Number(delay))
    },
    clearTimeout(id) { clearTimeout(Number(id) || 0) },
  })

  async function tooDeep() {
    throw new Error('workflow(): a script that workflow() runs cannot run another')
  }

  async function workflow(which, args) {
    const path = which?.scriptPath
    if (typeof (path ?? which) !== 'string') throw new TypeError('workflow() takes a name, or {scriptPath}')
    const script = path ? host.load('', path) : host.load(which, '')
    return copy(await script(copy(args), tooDeep)())
  }

  return (script, args) => {
    Object.assign(globalThis, { args, workflow })
    return script(args, workflow)()
  }
})
