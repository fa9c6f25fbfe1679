import type { Test } from 'tap'
import { tableNamer } from '../../../connectors/hbase/destinations.ts'
import { hbaseSink } from '../../../connectors/hbase/index.ts'
import type { HBaseAddress } from '../../../dev/services/servers/hbase.ts'
import { readerOf } from '../../../dev/services/servers/hbase/reader.ts'
import { changeChecks } from '../../../sdk/testing/index.ts'
import { uniqueName } from '../../support/kafka.ts'
import { openSink } from './direct.ts'

/** The rows of a table in the columns layout, by their columns' names. */
export async function fieldRows(hbase: HBaseAddress, table: string) {
  return Object.values(await readerOf(hbase).rows(table)).map((row) =>
    Object.fromEntries(Object.entries(row).map(([column, text]) => [column.slice('cf:'.length), text])),
  )
}

export function changeEvents(t: Test, hbase: HBaseAddress, link: Record<string, string>, only?: string[]) {
  const config = { ...link, layout: 'columns', 'value.converter': 'JsonConverter' }
  const tableOf = tableNamer(hbaseSink.config.parse(config))
  const checks = changeChecks({
    sink: hbaseSink,
    guarantee: 'converges',
    timeoutMs: 120_000,
    createTarget: () => ({ config, read: ({ topic }) => fieldRows(hbase, tableOf(topic)) }),
  })
  t.jobs = 4
  for (const { id, name, run } of checks) if (only?.includes(id) ?? true) void t.test(name, (t) => t.resolves(run()))
  void t.test("Maxwell's second bootstrap of a table with no key stops the task", async (t) => {
    const table = uniqueName('bootstrapped')
    const { write } = await openSink(t, { ...config, 'table.name.format': table, 'change.format': 'maxwell' })
    const bootstrap = Object.entries({ start: {}, insert: { n: 1n } }).map(([type, data]) => ({
      value: { database: 'shop', table: 't', type: `bootstrap-${type}`, data },
    }))
    await write(...bootstrap)
    await t.rejects(write(...bootstrap), /snapshot would double/)
    t.same(await fieldRows(hbase, table), [{ n: '1' }])
  })
  void t.test('a row whose versions are times is updated in place, and a TTL keeps them times', async (t) => {
    const table = uniqueName('upgraded')
    const own = { ...config, 'table.name.format': table }
    const update = (title, lsn) => ({
      key: { id: 1n },
      value: { op: 'u', source: { table: 't', lsn }, after: { id: 1n, title } },
    })
    await (await openSink(t, { ...own, 'column.family.ttl.seconds': '9999' })).write(update('by the clock', 1n))
    t.ok((await readerOf(hbase).cells(table)).every(({ version }) => Math.abs(version - Date.now()) < 600_000))
    const hasTimes = async () =>
      (await readerOf(hbase).cells(table)).every(({ version }) => version < Date.now() + 600_000)
    await (await openSink(t, own)).write({ ...update('by the TTL of the family', 2n), offset: 1n })
    t.ok(await hasTimes())
    await (
      await openSink(t, { ...own, 'column.version': 'position' })
    ).write({ ...update('by position', 3n), offset: 2n })
    t.notOk(await hasTimes())
    await (await openSink(t, own)).write({ ...update('still by position', 4n), offset: 3n })
    t.same(await fieldRows(hbase, table), [{ id: '1', title: 'still by position' }])
  })
  t.end()
}

export function archive(t: Test, hbase: HBaseAddress, link: Record<string, string>) {
  const reader = readerOf(hbase)
  const [topic, single] = [uniqueName('archive'), uniqueName('single')]
  const held = async (row: string, table = topic) =>
    (await reader.cells(table))
      .filter((cell) => cell.row === row)
      .map(({ column, version, value }) => `${column.slice(`topic:${table}`.length)}@${version} ${String(value)}`)

  void t.test('its table is there before the first record', async (t) => {
    await openSink(t, link, hbaseSink, [topic])
    t.match(await reader.schema(topic), { ColumnSchema: [{ name: 'topic' }] })
  })

  void t.test('every message of one key and millisecond is kept once, wherever a replay starts', async (t) => {
    const messages = ['v1', 'v2', 'v2', 'v1', 'v3'].map((value, at) => ({
      topic,
      key: 'tie',
      value,
      offset: BigInt(at),
    }))
    const first = await openSink(t, link)
    await first.write(...messages.slice(0, 3))
    await first.write(messages[3])
    await (await openSink(t, link)).write(messages[4])
    const all = ['@1000 v3', ':before:0:1@1000 v1', ':before:0:2@1000 v2', ':before:0:3@1000 v2', ':before:0:4@1000 v1']
    t.strictSame(await held('tie'), all)
    t.equal(first.counters.version_collisions, 3)
    for (const from of [0, 1, 2, 4]) {
      await (await openSink(t, link)).write(...messages.slice(from))
      t.strictSame(await held('tie'), all, `from offset ${from}`)
    }
  })

  void t.test('a collision is found after a restart, however far the timestamps have stepped back', async (t) => {
    const message = (key, value, timestamp, offset) => ({ topic, partition: 2, key, value, timestamp, offset })
    await (await openSink(t, link)).write(message('far', 'first', 900_000, 0n))
    await (await openSink(t, link)).write(message('other', '', 2000, 1n), message('far', 'second', 900_000, 2n))
    t.strictSame(await held('far'), ['@900000 second', ':before:2:2@900000 first'])
  })

  void t.test('a change with no key has a row of its own, and the archive goes on past a truncate', async (t) => {
    const event = (op) => JSON.stringify({ schema: {}, payload: { op, source: { table: 't' }, after: { n: 1 } } })
    const values = [event('c'), event('c'), event('t'), null]
    const messages = values.map((value, at) => ({ topic, partition: 1, value, offset: BigInt(at) }))
    for (let pass = 0; pass < 2; pass++) await (await openSink(t, link)).write(...messages)
    for (const [at, value] of values.entries()) t.strictSame(await held(`${topic}+1+${at}`), [`@1000 ${value ?? ''}`])
  })

  void t.test('a family that keeps one version keeps the last message, whatever the clock did', async (t) => {
    const message = (value, timestamp, offset) => ({ topic: single, key: 'k', value, timestamp, offset })
    const messages = [message('old', 9000, 0n), message('new', 4000, 1n)]
    await (await openSink(t, { ...link, 'column.family.max.versions': '1' })).write(...messages)
    t.strictSame(await held('k', single), ['@9000 new'])
    await (await openSink(t, link)).write(message('newer', 5000, 2n))
    t.strictSame(await held('k', single), ['@9000 newer'], 'after a restart, going by the family itself')
  })
  t.end()
}
