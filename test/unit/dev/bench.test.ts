import t from 'tap'
import type { Run } from '../../../dev/bench/race.ts'
import { ratio, standings } from '../../../dev/bench/standings.ts'
import { DebeziumWriter, type Style } from '../../../dev/bench/streams/debezium.ts'
import { loadScenario } from '../../support/fixtures.ts'

const withoutNumbers = (record: object) => JSON.stringify(record).replace(/\d+/g, '0')
const parse = (text: string | null) => JSON.parse(text ?? 'null')
const payloadOf = (text: string | null) => parse(text)?.payload ?? parse(text)

const recordedColumns = (table: string) => {
  const { value } = loadScenario('bank-separate').records.find(({ topic }) => topic.endsWith(table))!
  return parse(value).schema.fields[0].fields
}
const tables = Object.fromEntries(['accounts', 'transfers', 'entries'].map((name) => [name, recordedColumns(name)]))

for (const style of ['separate', 'mixed', 'schemaless'] satisfies Style[]) {
  t.test(`generated ${style} records differ from recorded ones only in their numbers`, async (t) => {
    const { records, source } = loadScenario(`bank-${style}`)
    const events = records.map((record) => ({ record, payload: payloadOf(record.value) }))
    const end = events.filter(({ payload }) => payload?.status === 'END' && payload.event_count === 5)[10]
    const inTransaction = (id?: string) => id?.split(':')[0] === end.payload.id.split(':')[0]
    const begin = events.find(({ payload }) => payload?.status === 'BEGIN' && inTransaction(payload.id))!
    const rows = events
      .filter(({ payload }) => inTransaction(payload?.transaction?.id))
      .sort((a, b) => a.payload.transaction.total_order - b.payload.transaction.total_order)

    const writer = new DebeziumWriter(source.config['topic.prefix'], style, tables)
    writer.transaction([], 1)
    const changes = rows.map(({ payload: { source, op, after } }) => ({ table: source.table, op, row: after }))
    const generated = writer.transaction(changes, 2)

    const comparable = ({ topic, key, value, headers }: (typeof generated)[number]) =>
      withoutNumbers({ topic, key, value: value.replace(/"db":"\w+"/, ''), headers: headers.map(([name]) => name) })
    t.equal(generated.length, 7)
    t.strictSame(
      generated.map(comparable),
      [begin, ...rows, end].map(({ record }) => comparable({ ...record, value: record.value! })),
    )
  })
}

t.test('a standing is the best round, against the best round of the peer that stands in', async (t) => {
  const run = (contender: Run['contender'], changesPerSecond: number, peakMegabytes = 0): Run => {
    return { contender, changesPerSecond, peakMegabytes, cpuMicrosPerChange: 0, mainThreadMicrosPerChange: 0 }
  }
  const [bank, mixed] = standings([
    { name: 'bank', description: '', runs: [run('peer', 10), run('peer', 20)] },
    { name: 'mixed', description: '', peerFrom: 'bank', runs: [run('penstock', 50, 300), run('penstock', 60, 200)] },
  ])
  t.match(mixed.penstock, { changesPerSecond: 60, slowest: 50, peakMegabytes: 300 })
  t.equal(ratio(mixed.penstock, mixed.peer), 3)
  t.ok(Number.isNaN(ratio(bank.penstock, bank.peer)), 'what did not run has no ratio')
})
