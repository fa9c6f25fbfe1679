import type { Server } from './network.ts'
import type { Site } from './site.ts'
import type { SimulatedWorker } from './worker.ts'

export const WORKER_IDS = ['one:8083', 'two:8083', 'three:8083']

/** Brings a fault about, and resolves when it is over. `lasting` is a random wait, often longer than a session. */
type Fault = (site: Site, victim: SimulatedWorker, lasting: () => Promise<void>) => unknown

const outageOf =
  (server: (site: Site) => Server): Fault =>
  async (site, _victim, lasting) => {
    server(site).isDown = true
    await lasting()
    server(site).isDown = false
  }

const cutFrom =
  (server: (site: Site) => Server): Fault =>
  async (site, victim, lasting) => {
    victim.cutFrom.add(server(site))
    await lasting()
    if (victim.isAlive) victim.cutFrom.delete(server(site))
  }

const connectorIn =
  (state: 'PAUSED' | 'STOPPED'): Fault =>
  async (site, _victim, lasting) => {
    site.setState(state)
    await lasting()
    site.setState('STARTED')
  }

const FAULTS: Record<string, Fault> = {
  async 'is killed'(site, victim, lasting) {
    victim.kill()
    await lasting()
    site.startWorker(victim.id)
  },
  async 'is stopped'(site, victim, lasting) {
    await victim.stop()
    await lasting()
    site.startWorker(victim.id)
  },
  async 'is frozen'({ world }, victim, lasting) {
    world.freeze(victim)
    await lasting()
    world.thaw(victim)
  },
  'is cut off from Kafka': cutFrom(({ kafka }) => kafka),
  'is cut off from the target': cutFrom(({ target }) => target),
  'sees Kafka go down': outageOf(({ kafka }) => kafka),
  'sees the target go down': outageOf(({ target }) => target),
  'sees the connector paused': connectorIn('PAUSED'),
  'sees the connector stopped': connectorIn('STOPPED'),
  'sees the tasks restarted': (site) => site.restartTasks({ onlyFailed: false }),
  'sees tasks.max changed': (site) => site.configure(1 + site.world.random.below(4)),
  'sees a worker join': (site) => site.startWorker(site.world.random.pick(WORKER_IDS)),
}

/** Makes trouble until `isOver`, and resolves when every fault has ended. */
export async function makeTrouble(site: Site, isOver: () => boolean) {
  const { world, kafka, target } = site
  const { random } = world
  // Each run has only some kinds, or the common ones would always cut the rare ones short.
  const kinds = Object.keys(FAULTS).filter(() => random.chance(0.4))
  const gapMs = random.pick([2000, 5000, 10_000])
  Object.assign(kafka, { lossRate: random.pick([0, 0.01, 0.05]), stallRate: random.pick([0, 0, 0.002]) })
  Object.assign(target, { lossRate: random.pick([0, 0.03, 0.15]), stallRate: random.pick([0, 0.01, 0.05]) })
  const faults: Promise<unknown>[] = []
  for (await world.sleep(random.below(gapMs)); !isOver(); await world.sleep(random.below(gapMs))) {
    const kind = random.pick(kinds)
    const busy = site.workers.filter(({ openSinks }) => openSinks > 0)
    const victim = random.pick(busy.length > 0 && random.chance(0.7) ? busy : site.workers)
    if (!kind || !victim) continue
    const lasting = () => world.sleep(random.below(random.pick([500, 5000, 15_000])))
    world.tell(`FAULT: ${victim.id} ${kind}`)
    const fault = Promise.resolve(FAULTS[kind](site, victim, lasting))
    faults.push(fault.then(() => world.tell(`OVER: ${victim.id} ${kind}`)))
  }
  for (const server of [kafka, target]) Object.assign(server, { lossRate: 0, stallRate: 0 })
  await Promise.all(faults)
}
