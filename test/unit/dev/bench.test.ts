import { readFileSync } from 'node:fs'
import t from 'tap'
import { scalingTable } from '../../../dev/bench/parts/scaling.ts'
import { percentileCells } from '../../../dev/bench/percentiles.ts'
import type { Run } from '../../../dev/bench/race.ts'
import { publish } from '../../../dev/bench/results.ts'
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

t.test('a generated row of a snapshot differs from a recorded one only in its numbers', async (t) => {
  const { records, source } = loadScenario('bank-separate')
  const { key, value } = records.find((record) => payloadOf(record.value)?.source?.snapshot === 'last')!
  const writer = new DebeziumWriter(source.config['topic.prefix'], 'separate', tables)
  const generated = writer.snapshotRow('transfers', payloadOf(value).after, 'last', 1)
  const comparable = (...texts) => withoutNumbers(texts.map((text) => text.replace(/"db":"\w+"/, '')))
  t.equal(comparable(generated.key, generated.value), comparable(key, value))
})

const run = (contender: Run['contender'], changesPerSecond: number, peakMegabytes = NaN): Run => {
  return { contender, changesPerSecond, peakMegabytes, cpuMicrosPerChange: NaN, mainThreadMicrosPerChange: NaN }
}
const bank = (...runs: Run[]) => ({ name: 'bank', description: '', runs })
const mixed = (...runs: Run[]) => ({ name: 'mixed', description: '', peerFrom: 'bank', runs })

t.test('a standing is the best round, against the best round of the peer', async (t) => {
  const ofPeer = [run('peer', 10), run('peer', 20)]
  const { penstock, peer } = standings(mixed(run('penstock', 50, 300), run('penstock', 60, 200), ...ofPeer))
  t.match(penstock, { changesPerSecond: 60, slowest: 50, peakMegabytes: 300 })
  t.equal(ratio(penstock, peer), 3)
  t.ok(Number.isNaN(ratio(standings(bank(...ofPeer)).penstock, peer)), 'what did not run has no ratio')
})

t.test('publishing a part keeps the others, each with the peer of its own run', async (t) => {
  const folder = t.testdir({ 'performance.md': 'Before\n\n<!-- bench:start -->\n<!-- bench:end -->\n\nAfter\n' })
  const add = (results) => publish(folder, results, ['bank', 'mixed', 'delay'])
  const bankResult = (penstock: number) => {
    const result = bank(run('penstock', penstock), run('peer', 10))
    return { conditions: 'Quiet.', standings: standings(result) }
  }
  await add({ delay: { conditions: 'Quiet.', markdown: 'The delays.' }, bank: bankResult(20) })
  await add({ mixed: { conditions: 'Busy.', standings: standings(mixed(run('penstock', 60), run('peer', 15))) } })
  await add({ bank: bankResult(30) })

  const page = readFileSync(`${folder}/performance.md`, 'utf8').replace(/ +/g, ' ')
  t.strictSame(page.match(/^\| (bank|mixed) .*/gm), [
    '| bank | | 30 (30) | 10 (10) | - | 3.00 | - |',
    '| mixed | | 60 (60) | 15 (15) on bank | - | 4.00 | - |',
    '| bank | - | - | - | - | - |',
    '| mixed | - | - | - | - | - |',
  ])
  t.match(page, /^Before\n[^]*The delays\.\n\nFor `bank`, `delay`: Quiet\.\n\nFor `mixed`: Busy\.\n[^]*After\n$/)
  t.match(readFileSync(`${folder}/performance.svg`, 'utf8'), /3\.00 times[^]*4\.00 times/)
})

t.test('percentiles are samples, by nearest rank', async (t) => {
  const samples = Array.from({ length: 200 }, (_, index) => 200 - index)
  t.strictSame(percentileCells(samples), ['200', '100.0 ms', '198.0 ms'])
  t.strictSame(percentileCells([]), ['0', '-', '-'])
})

t.test(
  'the estimate for a large machine is set by the main thread or by all cores, whichever fills first',
  async (t) => {
    const pass = (threads: number, seconds: number, cpuSeconds: number, mainThreadSeconds: number) => {
      return { source: 'Memory' as const, threads, records: 200_000, seconds, cpuSeconds, mainThreadSeconds }
    }
    const passes = [pass(1, 9, 9, 9), pass(2, 2.5, 5, 1), pass(1, 4, 4, 0.1), pass(2, 8, 8, 8)]
    t.strictSame(scalingTable(passes, 100_000).split('\n').slice(-2), [
      '| Memory | 1 | 25,000 | 1.00 | 40.0 µs | 1.0 µs | 0.5 µs | 400,000 |',
      '| Memory | 2 | 40,000 | 1.60 | 50.0 µs | 10.0 µs | 5.0 µs | 100,000 |',
    ])
  },
)
