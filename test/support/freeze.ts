import { fileURLToPath } from 'node:url'
import type { Test } from 'tap'
import { connectKafka, type RawRecord } from './kafka.ts'
import { until } from './wait.ts'
import { startWorker } from './worker.ts'

export interface Freeze {
  /** The folder of a built-in sink under connectors/. */
  sink: string
  /** A connector for each. They all read one topic. */
  configs: Record<string, string>[]
  /** Written before the freeze, in hand during it, and written by the successor alone. */
  records: [RawRecord, RawRecord, RawRecord]
}

/** Freezes a worker in the middle of its writes, lets another take over, and wakes the first. Gives the topic. */
export async function freezeAndWake(t: Test, { sink, configs, records: [first, inHand, newer] }: Freeze) {
  const kafka = await connectKafka(t)
  const topic = await kafka.topic()
  const module = process.env.PENSTOCK_BUILT ? `dist/connectors/${sink}/index.js` : `connectors/${sink}/index.ts`
  const env = { FREEZING_SINK: new URL(`../../${module}`, import.meta.url).href }
  const properties = { 'plugin.path': fileURLToPath(new URL('freezing-sink.mjs', import.meta.url)) }
  const frozen = await startWorker(t, { properties, env: { ...env, FREEZE_WRITES: String(configs.length) } })
  const names = configs.map((_, index) => `${topic}_${index}`)
  const written = async (worker: typeof frozen) => {
    for (const name of names)
      await worker.untilApplied(name, async () => (await kafka.lag(`connect-${name}`, [topic])) === 0)
  }
  const joins = () => frozen.log().split('Joined the worker group').length

  await kafka.produce(topic, [first])
  for (const [index, name] of names.entries()) {
    await frozen.create(name, { ...configs[index], 'connector.class': 'FreezingSink', topics: topic })
  }
  await written(frozen)
  await kafka.produce(topic, [inHand])
  await until(() => frozen.log().includes('Freezing'), 'the freeze')

  await kafka.produce(topic, [newer])
  await written(await startWorker(t, { properties, env, groupId: frozen.groupId }))
  const joinsBefore = joins()
  frozen.thaw()
  await until(() => joins() > joinsBefore, 'the woken worker to join again')
  return topic
}
