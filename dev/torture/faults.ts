import { setTimeout as sleep } from 'node:timers/promises'
import type { Daemon } from '../services/daemon.ts'
import { accepts } from '../services/ports.ts'
import type { TcpProxy } from '../services/proxy.ts'
import { until } from '../services/wait.ts'
import type { Chance } from './chance.ts'
import type { Rig } from './rig.ts'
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

/** Half of these end within a session of 6 s, and half outlast it. */
const aWhile = (chance: Chance): Promise<void> => sleep(chance.between(500, 12_000))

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

export function connectionFaults({ workers, targets, postgres }: Rig): Fault[] {
  async function loseCommitReply(): Promise<void> {
    let isLost = false
    void postgres.proxy.dropReplyTo('COMMIT\0').then(() => (isLost = true))
    await until(() => isLost, { ...wait, what: 'a COMMIT' })
  }
  const lostReply = { kind: 'reply to COMMIT lost', victim: postgres.name, inflict: loseCommitReply }
  return [
    lostReply,
    lostReply,
    ...workers.flatMap(({ name, kafkaProxies }) => proxyFaults(`${name} to Kafka`, kafkaProxies)),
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

export function configFaults({ copies, elder }: Rig): Fault[] {
  let changes = 0
  const send = (method: string, path: string, body?: unknown): Promise<unknown> =>
    until(() => elder.process.call(method, path, body).then(() => true), { ...wait, what: `${method} ${path}` })

  function faultsOf({ connector: victim, config }: Copy): Fault[] {
    const path = `/connectors/${victim}`
    async function change(chance: Chance): Promise<void> {
      // The second key makes it a change even if the number of tasks stays.
      const changed = { 'tasks.max': chance.between(1, 3), 'errors.retry.delay.max.ms': 2000 + ++changes }
      await send('PUT', `${path}/config`, { ...config, ...changed })
    }
    async function interrupt(chance: Chance): Promise<void> {
      await send('PUT', `${path}/${chance.pick(['pause', 'stop'])}`)
      await aWhile(chance)
      await send('PUT', `${path}/resume`)
    }
    const changed = { kind: 'config changed', victim, inflict: change }
    return [changed, changed, { kind: 'connector paused or stopped', victim, inflict: interrupt }]
  }
  return copies.flatMap(faultsOf)
}
