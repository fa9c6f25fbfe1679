import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import type { Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import { lastWill } from '../services/last-will.ts'
import { signalGroup } from '../services/processes.ts'
import { TapReport } from './report.ts'

export interface FileResult {
  readonly file: string
  readonly passed: number
  readonly failed: number
  readonly seconds: number
  /** With that of the workers and servers that it started. */
  readonly cpuSeconds: number
  readonly output: string
  /** The lines that tell why it failed. */
  readonly shown: readonly string[]
}

/** Runs a command, and has the shell write to descriptor 3 how much CPU time that took. */
const TIMED = '"$@" 3>&-; code=$?; times >&3; exit $code'
const ENDED_EARLY = /^Error: (cannot create subtest|subtest|test assertion) after /m
/** tap ends a file that is out of time by itself, unless the file holds its thread. */
const GRACE_SECONDS = 60

/**
 * Runs a tap file as a plain program. `tap run` would put its loaders into the file and into every thread and process
 * that the file starts, which costs more than many tests do.
 */
export async function runFile(
  file: string,
  env: NodeJS.ProcessEnv,
  timeoutSeconds: number,
  nodeFlags: readonly string[] = [],
): Promise<FileResult> {
  const began = performance.now()
  const command = [process.execPath, ...nodeFlags, '--import', './dev/test/preload.mjs', file]
  const child = spawn('sh', ['-c', TIMED, 'sh', ...command], {
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    env: { ...env, TAP_TIMEOUT: String(timeoutSeconds) },
  })
  const [, stdout, stderr, times] = child.stdio as [null, Readable, Readable, Readable, undefined]
  const killGroup = (): void => {
    if (child.pid) signalGroup(child.pid, 'SIGKILL')
  }
  const will = lastWill('kill -s KILL -- "-$1"', String(child.pid))
  const timer = setTimeout(killGroup, (timeoutSeconds + GRACE_SECONDS) * 1000)
  // Whatever it has left behind would hold its output open.
  child.once('exit', killGroup)

  const [report, lines, shown] = [new TapReport(), [] as string[], [] as string[]]
  createInterface({ input: stdout }).on('line', (line) => {
    lines.push(line)
    if (report.read(line)) shown.push(line)
  })
  const [errors, cpuTimes] = await Promise.all([text(stderr), text(times), once(child, 'close')])
  clearTimeout(timer)
  will.revoke()

  // tap only prints this, and the tests that it turned away would pass for none.
  const endedEarly = [...lines, errors].some((output) => ENDED_EARLY.test(output))
  const hasPassed = child.exitCode === 0 && report.isComplete && report.failed === 0 && !endedEarly
  const ending = `${file} ended with ${child.signalCode ?? `exit code ${child.exitCode ?? 'unknown'}`}`
  return {
    file,
    passed: report.passed,
    failed: hasPassed ? 0 : Math.max(report.failed, 1),
    seconds: (performance.now() - began) / 1000,
    cpuSeconds: [...cpuTimes.matchAll(/(\d+)m([\d.]+)s/g)].reduce(
      (sum, [, m, s]) => sum + 60 * Number(m) + Number(s),
      0,
    ),
    output: [...lines, errors].join('\n'),
    shown: hasPassed ? [] : [...shown, errors, ending],
  }
}
