// Loaded before kimi. kimi takes hooks only from files in its home, so this adds
// the plugin in this folder to what it reads of its list. No file changes.
import fs from 'node:fs/promises'
import { syncBuiltinESMExports } from 'node:module'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import './hook.mjs'

delete process.env.NODE_OPTIONS // the agent's commands must not load this

const plugin = { id: 'hmz-hooks', root: fileURLToPath(new URL('.', import.meta.url)), enabled: true, source: 'local-path' }
const installed = join(process.env.KIMI_CODE_HOME || join(homedir(), '.kimi-code'), 'plugins', 'installed.json')
const { readFile } = fs

fs.readFile = async (file, ...rest) => {
  if (file !== installed) return readFile(file, ...rest)
  const list = await readFile(file, 'utf8').then(JSON.parse, (error) => {
    if (error.code !== 'ENOENT') throw error
    return { version: 1, plugins: [] }
  })
  list.plugins.push(plugin)
  return JSON.stringify(list)
}
syncBuiltinESMExports()
