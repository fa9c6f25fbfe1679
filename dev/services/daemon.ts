import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, existsSync, fstatSync, openSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { lastWill, type LastWill } from './last-will.ts'
import { signalGroup } from './processes.ts'

export interface DaemonSpec extends Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid'> {
  name: string
  program: string
  args: readonly string[]
  /** Receives stdout and stderr, across restarts. */
  logFile: string
  /** Polled after each start, with a way to read the log since that start. Throwing counts as "not yet". */
  ready: (log: () => string) => boolean | Promise<boolean>
  /** Asks it to shut down in order. SIGTERM unless given. */
  stopSignal?: NodeJS.Signals
  /** Ends it at once. SIGKILL unless given. */
  killSignal?: NodeJS.Signals
}

const startTimeoutMs = 600_000
const stopTimeoutMs = 60_000

/** A long-running program that can be started again and again. Unless it is kept, it never outlives this process. */
export class Daemon {
  readonly spec: DaemonSpec
  #child: ChildProcess | undefined
  #will: LastWill | undefined

  constructor(spec: DaemonSpec) {
    this.spec = spec
  }

  /** Undefined unless it is running. */
  get pid(): number | undefined {
    return this.#child?.exitCode === null && this.#child.signalCode === null ? this.#child.pid : undefined
  }

  /** Null while it runs, and after a signal ended it. */
  get exitCode(): number | null {
    return this.#child?.exitCode ?? null
  }

  get killSignal(): NodeJS.Signals {
    return this.spec.killSignal ?? 'SIGKILL'
  }

  /** All that it has written, from this byte on. */
  log(from = 0): string {
    return existsSync(this.spec.logFile) ? readFileSync(this.spec.logFile).toString('utf8', from) : ''
  }

  /** Resolves once it is ready. If it ends or hangs instead, the error holds the end of its log. */
  async start(): Promise<void> {
    if (this.pid) throw new Error(`${this.spec.name} is already running`)
    const logStart = await this.#spawn()
    const deadline = performance.now() + startTimeoutMs
    const isReady = async (): Promise<boolean> => this.spec.ready(() => this.log(logStart))
    while (!(await isReady().catch(() => false))) {
      const ended = this.exitCode !== null || Boolean(this.#child?.signalCode)
      if (ended || performance.now() > deadline) {
        await this.kill()
        const tail = this.log(logStart).split('\n').slice(-40).join('\n')
        throw new Error(`${this.spec.name} ${ended ? 'ended while starting' : 'did not become ready'}:\n${tail}`)
      }
      await sleep(100)
    }
  }

  /** Lets it shut down in order, and kills it if that takes too long. */
  async stop(): Promise<void> {
    const timer = setTimeout(() => this.signal('SIGKILL'), stopTimeoutMs)
    await this.#end(this.spec.stopSignal ?? 'SIGTERM')
    clearTimeout(timer)
  }

  /** Ends it as a crash would. */
  kill(): Promise<void> {
    return this.#end(this.killSignal)
  }

  signal(signal: NodeJS.Signals): void {
    if (this.pid) signalGroup(this.pid, signal)
  }

  /** Lets it outlive this process. */
  keep(): void {
    this.#will?.revoke()
  }

  /** Returns where in the log file this run begins. */
  async #spawn(): Promise<number> {
    const { program, args, logFile, cwd, env, uid, gid } = this.spec
    const log = openSync(logFile, 'a')
    const logStart = fstatSync(log).size
    const child = spawn(program, args, { cwd, env, uid, gid, detached: true, stdio: ['ignore', log, log] })
    closeSync(log)
    this.#child = child
    if (child.pid) {
      const will = lastWill('kill -s "$1" -- "-$2"', this.killSignal.slice('SIG'.length), String(child.pid))
      child.once('exit', () => will.revoke())
      this.#will = will
    }
    await once(child, 'spawn')
    child.unref()
    return logStart
  }

  async #end(signal: NodeJS.Signals): Promise<void> {
    if (!this.#child || !this.pid) return
    this.#child.ref()
    const exited = once(this.#child, 'exit')
    this.signal(signal)
    // A frozen process handles no signal until it runs again.
    if (signal !== 'SIGKILL') this.signal('SIGCONT')
    await exited
  }
}
