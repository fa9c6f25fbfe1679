import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { column } from '../../dev/bench/streams/bank.ts'
import { seededRandom } from '../../dev/bench/streams/random.ts'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { sized } from '../support/sizes.ts'
import { startWorker, type TestWorker } from '../support/worker.ts'
import { alongside, LiveBank } from './live-bank.ts'

const seed = Number(process.env.SEED ?? 20)
const KILLS = sized(6, 20)

/** Most kills fall in the work that follows a restart, and one in four in the restart itself. */
async function killRepeatedly(worker: TestWorker, connector: string, kills: number, applied: () => Promise<number>) {
  const random = seededRandom(seed)
  for (let kill = 0; kill < kills; kill++) {
    const before = await applied()
    if (random(4) > 0) await worker.untilApplied(connector, async () => (await applied()) > before)
    await sleep(random(400))
    await worker.restart()
  }
}

t.test(`G3, G4: ${KILLS} SIGKILLs under load tear, lose and double nothing (SEED=${seed})`, async (t) => {
  const bank = await LiveBank.open(await connectKafka(t), await freshDatabase(t))
  const worker = await startWorker(t)
  await worker.create(bank.name, bank.config())

  await bank.underLoad(t, () => killRepeatedly(worker, bank.name, KILLS, () => bank.applied()))
  await bank.verify(t, worker)
})

t.test(`G2, G3: plain records are applied once and in order, by several tasks, through SIGKILLs`, async (t) => {
  const [kafka, db] = [await connectKafka(t), await freshDatabase(t)]
  const [topic, partitions] = [uniqueName('readings'), 6]
  await kafka.createTopics({ [topic]: partitions })
  await db.query(`CREATE TABLE ${topic} (meter integer NOT NULL, serial integer NOT NULL)`)
  const schema = { type: 'struct', optional: false, fields: [column('meter', 'int32'), column('serial', 'int32')] }
  let sent = 0
  const send = () => {
    const readings = Array.from({ length: 20 * partitions }, () => {
      const payload = { meter: sent % partitions, serial: Math.floor(sent++ / partitions) + 1 }
      return { partition: payload.meter, value: JSON.stringify({ schema, payload }) }
    })
    return kafka.produce(topic, readings)
  }
  const applied = () => db.value<number>(`SELECT count(*)::int FROM ${topic}`)
  const supply = async () => sent - (await applied()) < 2000 && send()
  // Each partition must be there from its start, with no gap and no repeat.
  const faults: unknown[] = []
  const check = async () => {
    const irregular = 'count(*) <> max(serial) OR count(*) <> count(DISTINCT serial)'
    faults.push(...(await db.query(`SELECT meter, count(*), max(serial) FROM ${topic} GROUP BY 1 HAVING ${irregular}`)))
  }

  const worker = await startWorker(t)
  const config = { 'connector.class': 'PostgresSink', 'connection.url': db.url, topics: topic, 'tasks.max': 3 }
  await worker.create(topic, config)
  await alongside(() => killRepeatedly(worker, topic, sized(3, 6), applied), [supply, check])
  await worker.untilTasks(topic, 'RUNNING', 3)
  await send()
  await worker.untilApplied(topic, async () => (await kafka.lag(`connect-${topic}`, [topic])) === 0)
  await check()

  t.equal(await applied(), sent, 'by the time the offsets are committed, every record is there once')
  t.strictSame(faults, [], 'no partition ever had a gap or a repeat')
  const [group] = (await kafka.admin.describeGroups([`connect-${topic}`])).groups
  t.equal(group.members.length, 3, 'three tasks shared the work')
})

t.test('SIGTERM under load ends the worker cleanly, and the next one goes on from there', async (t) => {
  const bank = await LiveBank.open(await connectKafka(t), await freshDatabase(t))
  const worker = await startWorker(t)
  await worker.create(bank.name, bank.config())

  await bank.underLoad(t, async () => {
    await worker.untilApplied(bank.name, async () => (await bank.applied()) > 100)
    t.equal(await worker.stop(), 0)
    await worker.start()
  })
  await bank.verify(t, worker)
})
