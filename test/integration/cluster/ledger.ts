import { setTimeout as sleep } from 'node:timers/promises'
import type { Test } from 'tap'
import { connectKafka, type TestKafka } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { until } from '../../support/wait.ts'

const schema = { type: 'struct', fields: ['id', 'part'].map((field) => ({ field, type: 'int32' })) }

/** Numbered records in a topic, and a table with no key, in which a record that is applied twice shows. */
export async function openLedger(t: Test, partitions = 1, given?: TestKafka) {
  const [kafka, database] = await Promise.all([given ?? connectKafka(t), freshDatabase(t)])
  const topic = await kafka.topic(partitions)
  const createTable = () => database.query(`create table ${topic} (id int not null, part int not null)`)
  await createTable()
  const rows = (where = 'true') => database.value<number>(`select count(*)::int from ${topic} where ${where}`)
  let sent = 0

  /** Adds this many records to every partition. */
  async function send(each = 1) {
    const first = sent
    sent += each * partitions
    const payloads = Array.from({ length: sent - first }, (_, n) => ({ id: first + n, part: n % partitions }))
    await kafka.produce(
      topic,
      payloads.map((payload) => ({ partition: payload.part, value: JSON.stringify({ schema, payload }) })),
    )
  }

  return {
    kafka,
    database,
    topic,
    createTable,
    rows,
    send,
    config: {
      'connector.class': 'PostgresSink',
      'connection.url': database.url,
      topics: topic,
      'tasks.max': partitions,
    },

    /** Keeps sending until the function that it returns is called, or the test ends. */
    stream() {
      let isOn = true
      const sending = (async () => {
        while (isOn) await send(5).then(() => sleep(50))
      })()
      const stop = () => ((isOn = false), sending)
      t.teardown(stop)
      return stop
    },

    /** Waits until every partition has delivered a record that was sent after this call. */
    flows(when: string) {
      const sql = `select count(distinct part)::int from ${topic} where id >= ${sent}`
      return until(async () => (await database.value(sql)) === partitions, { what: `rows ${when}`, intervalMs: 100 })
    },

    /** Waits for the rows, and checks that each record in the topic has made exactly one. */
    async isExact(t: Test, name: string) {
      const ids = (await kafka.read(topic)).map(({ value }) => JSON.parse(String(value)).payload.id as number)
      if (new Set(ids).size !== sent)
        throw new Error(`The topic holds ${new Set(ids).size} of the ${sent} records sent`)
      const distinct = () => database.value(`select count(distinct id)::int from ${topic}`)
      await until(async () => (await distinct()) === sent && (await rows()) >= ids.length, `all ${sent} rows`)
      const stored = await database.query<{ id: number }>(`select id from ${topic} order by id`)
      t.equal(stored.map(({ id }) => id).join(), ids.sort((a, b) => a - b).join(), name)
    },
  }
}
