import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { Daemon, type DaemonSpec } from './daemon.ts'
import { scratch } from './scratch.ts'

/** What a server is given to start with. */
export interface Site {
  /** An empty folder of its own, removed when it is closed. */
  readonly directory: string
  /** Starts one of its processes, in that folder, and waits until it is ready. */
  launch(spec: Omit<DaemonSpec, 'logFile'>): Promise<Daemon>
}

/** The default export of each file in `servers/`. The file's name is the server's. */
export interface ServerDefinition<Address = unknown, Options = never> {
  /** Downloads what it needs ahead of time. `start` must work without this having been called. */
  install?(): Promise<unknown>
  /** Starts it on free ports and says, as plain JSON, how to reach it. */
  start(site: Site, options?: Options): Promise<Address>
}

export interface Server<Address = unknown> {
  readonly address: Address
  readonly directory: string
  /** Its processes, in the order in which they were launched. */
  readonly daemons: readonly Daemon[]
  /** Shuts it down in order. Its data and its ports stay, for `start`. */
  stop(): Promise<void>
  /** Ends it as a crash would. Its data and its ports stay, for `start`. */
  kill(): Promise<void>
  /** Brings it back after `stop` or `kill`. */
  start(): Promise<void>
  /** Ends it for good and removes its data. This happens anyway when this process ends. */
  close(): Promise<void>
  /** Lets it outlive this process. */
  keep(): void
}

export function defineServer<Address, Options = never>(
  definition: ServerDefinition<Address, Options>,
): ServerDefinition<Address, Options> {
  return definition
}

export function serverNames(): string[] {
  return readdirSync(new URL('servers', import.meta.url))
    .filter((file) => file.endsWith('.ts'))
    .map((file) => file.slice(0, -'.ts'.length))
}

export async function loadServer(name: string): Promise<ServerDefinition<unknown, unknown>> {
  const names = serverNames()
  if (!names.includes(name)) throw new Error(`There is no server named ${name}. Choose from: ${names.join(', ')}.`)
  const module = (await import(`./servers/${name}.ts`)) as { default: ServerDefinition<unknown, unknown> }
  return module.default
}

export async function startServer<Address, Options>(
  name: string,
  definition: ServerDefinition<Address, Options>,
  options?: Options,
): Promise<Server<Address>> {
  const folder = scratch(name)
  const daemons: Daemon[] = []
  const launch: Site['launch'] = async (spec) => {
    const daemon = new Daemon({ cwd: folder.path, ...spec, logFile: join(folder.path, `${spec.name}.log`) })
    daemons.push(daemon)
    await daemon.start()
    return daemon
  }
  const kill = async (): Promise<void> => {
    await Promise.all(daemons.map((daemon) => daemon.kill()))
  }
  const close = (): Promise<void> => kill().then(() => folder.remove())
  try {
    return {
      address: await definition.start({ directory: folder.path, launch }, options),
      directory: folder.path,
      daemons,
      kill,
      close,
      async stop() {
        for (const daemon of daemons.toReversed()) await daemon.stop()
      },
      async start() {
        for (const daemon of daemons) if (!daemon.pid) await daemon.start()
      },
      keep() {
        for (const kept of [folder, ...daemons]) kept.keep()
      },
    }
  } catch (error) {
    await close()
    throw error
  }
}
