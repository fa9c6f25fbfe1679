import { ConnectApi, type ConnectorConfig } from '../services/connect-api.ts'
import { builtEntry, WorkerProcess } from '../services/penstock.ts'
import { freePort } from '../services/ports.ts'
import { step } from '../services/progress.ts'
import { startServer } from '../services/server.ts'
import connect, { debeziumJdbcSink } from '../services/servers/connect.ts'
import type { Lab } from './lab.ts'
import type { Settings } from './settings.ts'
import type { PeerExtras, Workload } from './workload.ts'

export type WorkerName = 'penstock' | 'peer'

/** A worker in the race. It lives for all rounds of one workload, so later rounds find it warm. */
export interface Worker {
  name: WorkerName
  api: ConnectApi
  pid: number | undefined
  close(): Promise<void>
}

/** A connector's config with what `--set` adds for Penstock. */
export function tuned({ name }: Worker, config: ConnectorConfig, { connectorConfig }: Settings): ConnectorConfig {
  return name === 'penstock' ? { ...config, ...connectorConfig } : config
}

/** Starts the workers among `contenders`, runs `work`, and ends them. */
export async function withWorkers<T>(
  lab: Lab,
  workload: { name: string } & Pick<Workload, 'peer'>,
  { contenders, ...settings }: Settings,
  work: (workers: Worker[]) => Promise<T>,
): Promise<T> {
  const workers: Worker[] = []
  try {
    if (contenders.includes('peer')) workers.push(await startPeer(lab, await workload.peer?.()))
    if (contenders.includes('penstock')) workers.push(await startPenstock(lab, workload.name, settings))
    return await work(workers)
  } finally {
    await Promise.all(workers.map((worker) => worker.close()))
  }
}

async function startPeer({ bootstrap }: Lab, extras?: PeerExtras): Promise<Worker> {
  const options = {
    bootstrap,
    plugins: [await debeziumJdbcSink(), ...(extras?.plugins ?? [])],
    properties: extras?.properties ?? {},
    jvmFlags: ['-Xmx2g', '-Duser.timezone=UTC'],
  }
  const server = await step('Starting Java Connect', () => startServer('connect', connect, options))
  return {
    name: 'peer',
    api: new ConnectApi(server.address.url),
    pid: server.daemons[0]?.pid,
    close: () => server.close(),
  }
}

async function startPenstock(
  { bootstrap }: Lab,
  workload: string,
  { profileFolder, workerProperties }: Omit<Settings, 'contenders'>,
): Promise<Worker> {
  const profiling = profileFolder ? ['--cpu-prof', `--cpu-prof-dir=${profileFolder}/${workload}`] : []
  const worker = new WorkerProcess({
    bootstrap,
    port: await freePort(),
    properties: workerProperties,
    command: [process.execPath, ...profiling, builtEntry],
  })
  await worker.start()
  return {
    name: 'penstock',
    api: worker,
    pid: worker.daemon.pid,
    async close() {
      // Profiles are written on an orderly exit.
      await worker.stop()
      await worker.close()
    },
  }
}
