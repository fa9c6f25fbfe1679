import { spawn } from 'node:child_process'
import { once } from 'node:events'
import type { Test } from 'tap'
import { penstockCommand } from '../../support/worker.ts'

/** Starts `penstock` with these arguments, and does not wait for it to be healthy. It is killed when the test ends. */
export function penstock(t: Test, args: string[], variables: Record<string, string | number> = {}) {
  const [program, ...rest] = [...penstockCommand, ...args]
  const env = { ...process.env, ...variables } as NodeJS.ProcessEnv
  const child = spawn(program, rest, { env, stdio: ['ignore', 'pipe', 'pipe'] })
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (chunk) => (output[name] += chunk))
  const ended = once(child, 'close').then(([code]) => ({ code: code as number | null, ...output }))
  t.teardown(() => (child.kill('SIGKILL'), ended))
  return { child, output, ended }
}

/** Worker properties as `CONNECT_*` variables. */
export const asVariables = (properties: object) =>
  Object.fromEntries(
    Object.entries(properties).map(([key, value]) => [`CONNECT_${key.toUpperCase().replaceAll('.', '_')}`, value]),
  )
