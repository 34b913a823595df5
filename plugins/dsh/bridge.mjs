// A dsh plugin that serves one conversation to hmz, as JSON-RPC on stdio.
// dsh itself has only a web server and a runner for a single task.

export const name = 'hmz-bridge'
export const inject = ['agents', 'agentDefaultModel', 'credentials', 'loader', 'sessions']

const send = (message) => process.stdout.write(JSON.stringify({ jsonrpc: '2.0', ...message }) + '\n')
const notify = (method, params) => send({ method, params })
const reported = new Set(['assistant/message', 'tool/call', 'llm/retry', 'turn/start', 'turn/end'])

export function apply(ctx) {
  let agent, createUserMessage
  let open = false // the turn takes steers
  const unheard = new Map() // the text of each steer, by message id

  const say = (text) => createUserMessage({ content: [{ type: 'text', text }], source: { kind: 'user' } })
  const steer = (text) => {
    const message = say(text)
    unheard.set(message.id, text)
    agent.steer(message)
  }
  const drop = () => {
    unheard.clear()
    agent.cancel({ kind: 'user' })
  }

  const verdicts = new Map() // what takes the answer to each request, by id
  let asked = 0
  const gate = async ({ name, arguments: input, signal }, next) => {
    const id = ++asked
    const { result, error } = await new Promise((resolve) => {
      verdicts.set(id, resolve)
      signal?.addEventListener('abort', () => resolve({ error: { message: 'interrupted' } }), { once: true })
      send({ id, method: 'tool', params: { name, input } })
    })
    verdicts.delete(id)
    return result?.block === false ? next() : { kind: 'deny', reason: result?.reason ?? error?.message }
  }

  const methods = {
    async open({ id, resume, provider, model, effort, veto }) {
      if (veto) ctx.on('tools/pre-execute', gate, { prepend: true })
      await ctx.loader.await()
      // This file lies outside dsh's packages, so only the loader can find them.
      const { installModelSelection } = await ctx.loader.import('@deepseek-ai/dsh-agent')
      ;({ createUserMessage } = await ctx.loader.import('@deepseek-ai/dsh-llm'))
      await useStoredEndpoint(ctx)

      const current = ctx.agentDefaultModel.currentSelection()
      current.provider = provider || current.provider
      current.model = model || current.model
      if (effort) current.reasoningEffort = effort
      const options = {
        agentOptions: { provider: current.provider, model: current.model },
        setup: (scope) => void installModelSelection(scope, { current }),
      }
      ;({ agent } = await (resume
        ? ctx.agents.resume({ ...options, resumeSessionId: id })
        : ctx.agents.create({ ...options, sessionId: id, meta: { cwd: process.cwd() } })))
      await agent.whenIdle()
    },

    prompt({ text }) {
      open = true
      agent.followup(say(text))
    },

    steer({ text }) {
      if (!open) throw new Error('there is no running turn to steer')
      steer(text)
    },

    // finish answers once the turn is over and its log is written.
    async finish() {
      await agent.whenIdle()
      while (unheard.size > 0) { // a steer that comes as the agent goes idle does not wake it
        const late = [...unheard.values()]
        drop()
        late.forEach(steer)
        await agent.whenIdle()
        if (unheard.size >= late.length) drop()
      }
      open = false
      await ctx.sessions.flush(agent.session)
    },

    cancel() {
      open = false
      drop()
      return methods.finish()
    },
  }

  ctx.on('session/event', (session, { type, data }) => {
    if (reported.has(type)) {
      notify(type, { ...data, whose: session === agent?.session ? '' : session.id })
    } else if (type === 'user/message' && unheard.has(data.id)) {
      notify('took', { text: unheard.get(data.id) })
      unheard.delete(data.id)
    }
  })

  // Every request passes here, also a sub-agent's and a compaction's.
  ctx.on('llm/stream', async function* (request, next) {
    let heard = 0
    for await (const chunk of next()) {
      if (chunk.type === 'usage') {
        notify('usage', { model: request.model, usage: chunk.usage })
      } else if (Date.now() - heard > 1000) { // a long answer must not look silent
        heard = Date.now()
        notify('streaming')
      }
      yield chunk
    }
  })

  const serve = async (line) => {
    const { id, method, params, ...reply } = JSON.parse(line)
    if (!method) return verdicts.get(id)?.(reply)
    try {
      send({ id, result: (await methods[method](params)) ?? null })
    } catch (error) {
      send({ id, error: { code: -32603, message: String(error?.message ?? error) } })
    }
  }
  // Not readline, which also ends a line at U+2028.
  let partial = ''
  process.stdin.setEncoding('utf8').on('end', () => ctx.get('appExit')(0)).on('data', (data) => {
    const lines = data.split('\n')
    lines[0] = partial + lines[0]
    partial = lines.pop()
    lines.forEach(serve)
  })
}

// dsh takes a key from .credentials.yaml, but not the endpoint that it is for.
// The variable and settings.yaml still come first.
async function useStoredEndpoint(ctx) {
  const stored = await ctx.credentials.resolve('DEEPSEEK_BASE_URL')
  const fiber = [...ctx.loader.entries()].find((entry) => entry.options.id === 'llm-deepseek')?.fiber
  if (stored?.source === 'file' && fiber && !fiber.config.baseURL) {
    await fiber.update({ ...fiber.config, baseURL: stored.value }, true)
    await ctx.loader.await()
  }
}
