import { setTimeout as sleep } from 'node:timers/promises'
import type { ConnectApi } from '../services/connect-api.ts'
import type { Daemon } from '../services/daemon.ts'
import { accepts } from '../services/ports.ts'
import type { TcpProxy } from '../services/proxy.ts'
import { until } from '../services/wait.ts'
import type { Chance } from './chance.ts'
import type { Rig } from './rig.ts'
import { topicsOf } from './targets/postgres.ts'
import type { Copy, Target } from './targets/target.ts'

export interface Fault {
  /** What it is counted as. */
  readonly kind: string
  readonly victim: string
  /** Resolves once the fault has been made and undone. */
  inflict(chance: Chance): Promise<void>
}

/** A fault may have to wait for a server that another one has ended, on a busy machine. */
const wait = { timeoutMs: 600_000, intervalMs: 500 }

/** One in four outlasts a session of 6 s. */
const aWhile = (chance: Chance): Promise<void> =>
  sleep(chance.between(1, 4) === 1 ? chance.between(6000, 9000) : chance.between(100, 2000))

/** Asks until the request succeeds. */
function send(api: ConnectApi, method: string, path: string, body?: unknown): Promise<unknown> {
  return until(() => api.call(method, path, body).then(() => true), { ...wait, what: `${method} ${path}` })
}

interface Restartable {
  kill(): Promise<unknown>
  start(): Promise<unknown>
}

async function bounce(process: Restartable, chance: Chance): Promise<void> {
  await process.kill()
  await aWhile(chance)
  await process.start()
}

function kill(kind: string, victim: string, process: Restartable): Fault {
  return { kind, victim, inflict: (chance) => bounce(process, chance) }
}

function freeze(kind: string, victim: string, daemons: readonly Daemon[]): Fault {
  async function inflict(chance: Chance): Promise<void> {
    for (const daemon of daemons) daemon.signal('SIGSTOP')
    await aWhile(chance)
    for (const daemon of daemons) daemon.signal('SIGCONT')
  }
  return { kind, victim, inflict }
}

function killTarget({ name, server, needsOrderlyStop }: Target): Fault {
  if (!needsOrderlyStop) return kill('target killed', name, server)
  return kill('target stopped', name, { kill: () => server.stop(), start: () => server.start() })
}

export function serverFaults({ debezium, brokers, targets }: Rig): Fault[] {
  async function killBroker(chance: Chance): Promise<void> {
    await bounce(chance.pick(brokers.daemons), chance)
    for (const port of brokers.address.ports) await until(() => accepts(port), { ...wait, what: 'the broker' })
  }
  return [
    kill('source connector killed', 'Debezium', debezium.server),
    { kind: 'broker killed', victim: 'Kafka', inflict: killBroker },
    ...targets.map(killTarget),
  ]
}

/** After a clean stop Debezium goes on from the middle of a transaction, and may number its rows anew. */
export function sourceFaults({ debezium: { api } }: Rig): Fault[] {
  const order = (action: string) => () => send(api, 'PUT', `/connectors/debezium/${action}`)
  return [kill('source connector stopped', 'Debezium', { kill: order('stop'), start: order('resume') })]
}

export function workerFaults({ workers, elder }: Rig): Fault[] {
  return workers.flatMap(({ name, process }) => {
    const frozen = freeze('worker frozen', name, [process.daemon])
    if (process === elder.process) return [frozen]
    async function stop(): Promise<void> {
      const code = await process.stop()
      if (code !== 0) throw new Error(`After SIGTERM ${name} ended with ${code ?? 'a kill'}, not with 0`)
    }
    const killed = kill('worker killed', name, process)
    return [frozen, killed, killed, kill('worker stopped', name, { kill: stop, start: () => process.start() })]
  })
}

export function kafkaConnectionFaults({ workers }: Rig): Fault[] {
  return workers.flatMap(({ name, kafkaProxies }) => proxyFaults(`${name} to Kafka`, kafkaProxies))
}

export function targetConnectionFaults({ targets, postgres }: Rig): Fault[] {
  async function loseCommitReply(): Promise<void> {
    let isLost = false
    void postgres.proxy.dropReplyTo('COMMIT\0').then(() => (isLost = true))
    await until(() => isLost, { ...wait, what: 'a COMMIT' })
  }
  const lostReply = { kind: 'reply to COMMIT lost', victim: postgres.name, inflict: loseCommitReply }
  return [
    lostReply,
    lostReply,
    ...targets.flatMap(({ name, proxy, server }) =>
      proxy ? proxyFaults(`workers to ${name}`, [proxy]) : [freeze('target frozen', name, server.daemons)],
    ),
  ]
}

function proxyFaults(victim: string, proxies: readonly TcpProxy[]): Fault[] {
  const fault = (kind: string, begin: (proxy: TcpProxy) => unknown): Fault => ({
    kind,
    victim,
    async inflict(chance) {
      await Promise.all(proxies.map(begin))
      await aWhile(chance)
      for (const proxy of proxies) await proxy.restore()
    },
  })
  return [fault('connections cut', (proxy) => proxy.refuse()), fault('connections stalled', (proxy) => proxy.stall())]
}

export function configFaults({ copies, elder, postgres }: Rig): Fault[] {
  let changes = 0
  function faultsOf({ connector: victim, config }: Copy): Fault[] {
    const path = `/connectors/${victim}`
    async function change(chance: Chance): Promise<void> {
      // The second key makes it a change even if the number of tasks stays.
      const changed = { 'tasks.max': chance.between(1, 3), 'errors.retry.delay.max.ms': 2000 + ++changes }
      await send(elder.process, 'PUT', `${path}/config`, { ...config, ...changed })
    }
    async function interrupt(chance: Chance): Promise<void> {
      await send(elder.process, 'PUT', `${path}/${chance.pick(['pause', 'stop'])}`)
      await aWhile(chance)
      await send(elder.process, 'PUT', `${path}/resume`)
    }
    const changed = { kind: 'config changed', victim, inflict: change }
    return [changed, changed, { kind: 'connector paused or stopped', victim, inflict: interrupt }]
  }
  return copies.filter((copy) => copy !== postgres.shifting).flatMap(faultsOf)
}

/** Takes a table out of a connector's `topics`, and brings it back. */
export function topicFaults({ elder, postgres }: Rig): Fault[] {
  const { connector, config, tables = [] } = postgres.shifting
  const subscribe = (wanted: readonly string[]) => () =>
    send(elder.process, 'PUT', `/connectors/${connector}/config`, { ...config, topics: topicsOf(wanted) })
  return tables.map((table) => {
    const others = tables.filter((other) => other !== table)
    return kill('topics changed', `${table} of ${connector}`, { kill: subscribe(others), start: subscribe(tables) })
  })
}
