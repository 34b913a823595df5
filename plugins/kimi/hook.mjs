// Answers hmz's hooks inside kimi's own process. kimi runs the tool if a hook's
// process is killed or cannot start, so these hooks get no process. The files in
// this folder are read once, before the agent can change them.
import childProcess from 'node:child_process'
import { EventEmitter } from 'node:events'
import { readFileSync } from 'node:fs'
import { request } from 'node:http'
import { PassThrough } from 'node:stream'
import { json } from 'node:stream/consumers'

const COMMAND = 'exit 2 # hmz-hook '
const PATIENCE = 570_000 // after 600 s kimi would give up on the hook, and run the tool
const server = JSON.parse(readFileSync(new URL('server.json', import.meta.url)))

async function ask(moment, event) {
  const hook = {
    moment, tool: event.tool_name, input: event.tool_input, shell: 'Bash',
    subagent: event.agent_name, text: event.prompt ?? event.response,
  }
  const response = await new Promise((resolve, reject) => {
    const headers = { Authorization: `Bearer ${server.Token}`, 'Content-Type': 'application/json' }
    request(server.URL, { method: 'POST', headers, agent: false, signal: AbortSignal.timeout(PATIENCE) }, resolve)
      .on('error', reject)
      .end(JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'hook', arguments: hook } }))
  })
  return JSON.parse((await json(response)).result.content[0].text)
}

// standIn acts as a child process that reads kimi's event, and exits 2 to block.
function standIn(moment) {
  const child = Object.assign(new EventEmitter(), { stdin: new PassThrough(), stdout: new PassThrough(), stderr: new PassThrough() })
  process.nextTick(() => child.emit('spawn'))
  json(child.stdin)
    .then((event) => ask(moment, event))
    .catch((error) => ({ decision: 'block', reason: `the flow gave no answer: ${error.message}` }))
    .then((verdict) => {
      child.stdout.end()
      child.stderr.end(verdict.reason)
      child.emit('exit', verdict.decision === 'block' ? 2 : 0)
    })
  return child
}

const { spawn } = childProcess
childProcess.spawn = (command, ...rest) => (command.startsWith(COMMAND) ? standIn(command.slice(COMMAND.length)) : spawn(command, ...rest))
