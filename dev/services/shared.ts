// Servers that several processes use: those left up by `npm run services`, and those that `npm test` starts.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { signalGroup, startTimeOf } from './processes.ts'
import { removeFolder } from './scratch.ts'
import type { Server } from './server.ts'

/** The servers that most tests need. */
export const defaultServers = ['kafka', 'postgres']

/** The environment variable in which `npm test` passes its servers' addresses, as JSON by name. */
export const addressesVariable = 'PENSTOCK_SERVICES'

/** The environment variable in which `npm test` says where to ask for any other server. */
export const lenderVariable = 'PENSTOCK_LENDER'

interface KeptProcess {
  pid: number
  startTime: string
  killSignal: NodeJS.Signals
}

interface KeptServer {
  address: unknown
  directory: string
  processes: KeptProcess[]
}

const recordFolder = fileURLToPath(new URL('../../.cache/services', import.meta.url))
const recordFile = (name: string): string => join(recordFolder, `${name}.json`)
const isRunning = ({ pid, startTime }: KeptProcess): boolean => startTimeOf(pid) === startTime

function readRecord(name: string): KeptServer | undefined {
  return existsSync(recordFile(name)) ? (JSON.parse(readFileSync(recordFile(name), 'utf8')) as KeptServer) : undefined
}

/** The address of the shared server of this name, or undefined if none is up. */
export function sharedAddress(name: string): unknown {
  const passed = JSON.parse(process.env[addressesVariable] ?? '{}') as Record<string, unknown>
  if (name in passed) return passed[name]
  const kept = readRecord(name)
  return kept?.processes.every(isRunning) ? kept.address : undefined
}

/** Leaves a server up after this process ends, on record for `sharedAddress` and `closeKept`. */
export function keepServer(name: string, server: Server): void {
  const processes = server.daemons.flatMap(({ pid, killSignal }) =>
    pid ? [{ pid, killSignal, startTime: startTimeOf(pid) ?? '' }] : [],
  )
  const record: KeptServer = { address: server.address, directory: server.directory, processes }
  mkdirSync(recordFolder, { recursive: true })
  writeFileSync(recordFile(name), JSON.stringify(record, null, 2))
  server.keep()
}

/** Ends what is left of a kept server and removes its data. Returns whether there was one. */
export async function closeKept(name: string): Promise<boolean> {
  const kept = readRecord(name)
  if (!kept) return false
  for (const { pid, killSignal } of kept.processes.filter(isRunning)) signalGroup(pid, killSignal)
  while (kept.processes.some(isRunning)) await sleep(50)
  await removeFolder(kept.directory)
  rmSync(recordFile(name))
  return true
}
