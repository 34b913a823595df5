// The command of each hook. It puts kimi's event to hmz, and exits 2 to block.
import { readFileSync } from 'node:fs'
import { request } from 'node:http'
import { json } from 'node:stream/consumers'

const block = (reason) => process.stderr.write(reason, () => process.exit(2))
// After 600 s kimi would give up on the hook, and run the tool.
setTimeout(block, 570_000, 'the flow gave no answer in time').unref()

try {
  const server = JSON.parse(readFileSync(new URL('server.json', import.meta.url)))
  const event = await json(process.stdin)
  const hook = {
    moment: process.argv[2], tool: event.tool_name, input: event.tool_input, shell: 'Bash',
    subagent: event.agent_name, text: event.prompt ?? event.response,
  }
  const response = await new Promise((resolve, reject) => {
    const headers = { Authorization: `Bearer ${server.Token}`, 'Content-Type': 'application/json' }
    request(server.URL, { method: 'POST', headers, agent: false }, resolve)
      .on('error', reject)
      .end(JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'hook', arguments: hook } }))
  })
  const verdict = JSON.parse((await json(response)).result.content[0].text)
  if (verdict.decision === 'block') block(verdict.reason)
} catch (error) {
  block(`the flow gave no answer: ${error.message}`)
}
