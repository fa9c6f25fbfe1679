import { readdirSync } from 'node:fs'
import type { ConnectorConfig } from '../services/connect-api.ts'
import type { Properties } from '../services/java.ts'
import type { Lab } from './lab.ts'
import type { Stream } from './stream.ts'

/** The default export of each file in `workloads/`. The file's name is the workload's. */
export interface Workload {
  description: string
  /** Where the peer cannot run this workload, or would do the same work: the one that the peer runs in its turns. */
  peerFrom?: string
  /** Plugin folders that the peer needs besides its sink, and worker properties to go with them. */
  peer?: () => Promise<PeerExtras>
  /** Scale 1 is the published size. */
  prepare(lab: Lab, scale: number): Promise<Course>
}

export interface PeerExtras {
  plugins: readonly string[]
  properties: Properties
}

/** A workload at one scale, ready to be run many times. */
export interface Course {
  stream: Stream
  /** A target in its starting state, for one run. */
  newTarget(): Promise<Target>
}

export interface Target {
  /** The connector that each contender is given. A contender without one sits out. */
  configs: { penstock: ConnectorConfig; peer?: ConnectorConfig }
  /** Writes rows that are already encoded straight into the target: the time that no sink can beat. */
  floor?: () => Promise<void>
  /** Whether the stream's last records can be read. It is polled while the clock runs, so it must be cheap. */
  isComplete(): Promise<boolean>
  /** The pause between two of those calls, if they are cheap enough for a shorter one than usual. */
  pollMs?: number
  /** Throws unless the target holds exactly what it should. */
  verify(): Promise<void>
  close(): Promise<void>
}

export function defineWorkload(workload: Workload): Workload {
  return workload
}

export function workloadNames(): string[] {
  return readdirSync(new URL('workloads', import.meta.url))
    .map((file) => file.replace(/\.ts$/, ''))
    .sort()
}

export async function loadWorkload(name: string): Promise<Workload> {
  return ((await import(`./workloads/${name}.ts`)) as { default: Workload }).default
}
