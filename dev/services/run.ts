import { spawn, type SpawnOptions } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'

export interface RunOptions extends Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid'> {
  onLine?: (line: string) => void
}

/** Runs a program to its end and returns stdout and stderr together. If it fails, the error holds the last of them. */
export async function run(program: string, args: readonly string[], options: RunOptions = {}): Promise<string> {
  const { onLine, ...spawnOptions } = options
  const child = spawn(program, args, { ...spawnOptions, stdio: ['ignore', 'pipe', 'pipe'] })
  const lines: string[] = []
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on('line', (line) => {
      lines.push(line)
      onLine?.(line)
    })
  }
  await once(child, 'close')
  if (child.exitCode === 0) return lines.join('\n')
  const ending = child.signalCode ?? `exit code ${child.exitCode ?? 'unknown'}`
  throw new Error(`${program} ${args.join(' ')} ended with ${ending}:\n${lines.slice(-30).join('\n')}`)
}
