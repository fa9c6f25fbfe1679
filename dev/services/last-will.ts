import { spawn } from 'node:child_process'
import { Socket } from 'node:net'

export interface LastWill {
  revoke(): void
}

/**
 * Has a shell run `script` (with `args` as $1, $2...) once this process has ended, however it ends: exit, Ctrl-C or
 * SIGKILL. The shell waits on a pipe that only this process holds open.
 */
export function lastWill(script: string, ...args: string[]): LastWill {
  const shell = spawn('sh', ['-c', `read -r revoked || { ${script}; }`, 'sh', ...args], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  })
  const pipe = shell.stdin
  pipe.on('error', () => undefined)
  if (pipe instanceof Socket) pipe.unref()
  shell.unref()
  return {
    revoke() {
      if (!pipe.writableEnded) pipe.end('revoked\n')
    },
  }
}
