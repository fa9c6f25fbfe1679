import { existsSync, readdirSync } from 'node:fs'
import { chown, realpath } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { freePort, loopback } from '../ports.ts'
import { unprivileged } from '../processes.ts'
import { run } from '../run.ts'
import { defineServer } from '../server.ts'
import { condaEnvironment, tool } from '../tools.ts'

export interface PostgresAddress {
  /** The URL of the database `postgres`, as a superuser who needs no password. */
  url: string
  host: string
  port: number
  user: string
  /** The folder with the programs of its version, if that was chosen. */
  programs?: string
}

export interface PostgresOptions {
  /** A major version, which comes from conda-forge. Unless it is given, the one that is installed will do. */
  version?: number
  /** Server settings to lay over ours. */
  settings?: Readonly<Record<string, string | number>>
  /** Called with the new data folder before the first start, say to write `pg_hba.conf`. */
  prepare?: (dataFolder: string) => Promise<void>
}

const user = 'postgres'

/** The folder with Postgres's programs. */
export async function postgresPrograms(): Promise<string> {
  const initdb = await tool({ program: 'initdb', folders: debianFolders, conda: ['postgresql'], apt: ['postgresql'] })
  return dirname(await realpath(initdb))
}

function debianFolders(): string[] {
  const root = '/usr/lib/postgresql'
  const versions = existsSync(root) ? readdirSync(root) : []
  return versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(root, version, 'bin'))
}

export default defineServer({
  install: postgresPrograms,
  async start(site, { version, settings, prepare }: PostgresOptions = {}): Promise<PostgresAddress> {
    const chosen = version && join(await condaEnvironment(`postgres-${version}`, [`postgresql=${version}`]), 'bin')
    const programs = chosen || (await postgresPrograms())
    const data = join(site.directory, 'data')
    const port = await freePort()
    await chown(site.directory, unprivileged.uid ?? -1, unprivileged.gid ?? -1)
    await run(join(programs, 'initdb'), ['-D', data, '-U', user, '-A', 'trust', '-E', 'UTF8', '--locale=C', '-N'], {
      cwd: site.directory,
      ...unprivileged,
    })
    await prepare?.(data)
    const allSettings = {
      port,
      listen_addresses: loopback,
      unix_socket_directories: '',
      max_connections: 400,
      wal_level: 'logical',
      max_replication_slots: 20,
      max_wal_senders: 20,
      timezone: 'UTC',
      ...settings,
    }
    await site.launch({
      name: 'postgres',
      program: join(programs, 'postgres'),
      args: ['-D', data, ...Object.entries(allSettings).flatMap(([key, value]) => ['-c', `${key}=${value}`])],
      ...unprivileged,
      ready: (log) => log().includes('database system is ready to accept connections'),
      stopSignal: 'SIGINT',
      // As abrupt as SIGKILL, but takes the backends and the shared memory with it.
      killSignal: 'SIGQUIT',
    })
    return {
      url: `postgres://${user}@${loopback}:${port}/postgres`,
      host: loopback,
      port,
      user,
      ...(chosen && { programs }),
    }
  },
})
