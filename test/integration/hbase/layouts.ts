import type { Test } from 'tap'
import { confluentSink } from '../../../connectors/hbase/index.ts'
import type { HBaseAddress } from '../../../dev/services/servers/hbase.ts'
import { readerOf } from '../../../dev/services/servers/hbase/reader.ts'
import type { Schema } from '../../../sdk/index.ts'
import { uniqueName } from '../../support/kafka.ts'
import { openSink } from './direct.ts'

/** What must hold over either transport. */
export function layouts(t: Test, hbase: HBaseAddress, link: Record<string, string>) {
  const reader = readerOf(hbase)
  const namespace = uniqueName('ns')
  const topic = `db.${namespace.replace('_', '-')}.coll-ection.name`
  const table = `${namespace}:coll_ection_name`
  const versionsOf = async (row: string) =>
    (await reader.cells(table))
      .filter((cell) => cell.row === row)
      .map(({ version, value }) => `${version} ${String(value)}`)

  void t.test('keeps each message as a version, and counts it once', async (t) => {
    const began = Date.now()
    const key = Buffer.of(0x00, 0xfe, 0x80)
    const records = [
      { topic, key, value: Buffer.of(0xff, 0x00), timestamp: 0 },
      { topic, key, value: 'second', timestamp: 1_709_288_130_123 },
    ]
    await (await openSink(t, link)).write(...records)
    const [row, column] = ['\x00\xfe\x80', `topic:${topic}`]
    t.strictSame(await reader.cells(table), [
      { row, column, version: 1_709_288_130_123, value: Buffer.from('second') },
      { row, column, version: 0, value: Buffer.of(0xff, 0x00) },
    ])
    t.match((await reader.schema(table))?.ColumnSchema, [
      { name: 'topic', VERSIONS: '2147483647', MIN_VERSIONS: /^1$/, TTL: '2147483647' },
    ])
    const counted = await reader.count(topic)
    t.equal(counted?.count, 2)
    t.ok(counted!.at >= began && counted!.at <= Date.now(), "the count's timestamp is when the last message came")

    await (await openSink(t, link)).write(...records, { topic, key: 'new', value: null })
    t.equal((await reader.count(topic))?.count, 3, 'a replay counts only what is new')
    t.strictSame(await versionsOf('new'), ['1000 '], 'a tombstone is an empty version')
  })

  void t.test('tasks that share a topic lose no count', async (t) => {
    const topic = uniqueName('shared')
    const sinks = await Promise.all([0, 1, 2].map(() => openSink(t, { ...link, 'table.name.format': table })))
    await Promise.all(
      sinks.map(async ({ write }, partition) => {
        for (let index = 0; index < 5; index++)
          await write({ topic, partition, key: `${partition}/${index}`, value: '' })
      }),
    )
    t.equal((await reader.count(topic))?.count, 15)
  })

  void t.test('a qualifier with the offset gives each message a column', async (t) => {
    const both = await openSink(t, { ...link, 'column.qualifier': '${table}:${partition}:${offset}' })
    await both.write({ topic, key: 'both', value: 'a' }, { topic, key: 'both', value: 'b' })
    t.strictSame((await reader.rows(table)).both, { [`topic:${table}:0:0`]: 'a', [`topic:${table}:0:1`]: 'b' })
  })

  void t.test('adds a missing family, and leaves what exists as it is', async (t) => {
    const config = { ...link, 'column.family.max.versions': '2', 'column.family.ttl.seconds': '60' }
    await (await openSink(t, config)).write({ topic, key: 'k', value: 'v' })
    const strict = await openSink(t, { ...config, 'column.family': 'more', 'auto.create.column.families': 'false' })
    await t.rejects(strict.write({ topic, key: 'k', value: 'v' }), { name: 'FatalError', message: /no family more/ })
    await (await openSink(t, { ...config, 'column.family': 'more' })).write({ topic, key: 'k', value: 'v' })
    const families = (await reader.schema(table))?.ColumnSchema.map(({ name, VERSIONS, TTL }) => [name, VERSIONS, TTL])
    t.strictSame(families, [
      ['more', '2', '60'],
      ['topic', '2147483647', '2147483647'],
    ])
  })

  void t.test('a cell that only the server finds too large is a bad record', async (t) => {
    const { write } = await openSink(t, { ...link, 'hbase.client.keyvalue.maxsize': '0' })
    await t.rejects(write({ topic, key: 'big', value: Buffer.alloc(10 * 1024 * 1024) }), { name: 'BadRecordError' })
  })

  void t.test('a column for each field, with deletes', async (t) => {
    const table = `${namespace}:rows`
    const { write } = await openSink(t, { ...link, layout: 'columns', 'table.name.format': table })
    const put = (key: string, n: bigint) => ({ key, value: { n } })
    const remove = (key: string) => ({ key, value: null })
    await write(remove('r1'))
    t.equal(await reader.schema(table), undefined, 'a delete creates no table')

    await write(put('r1', 1n), remove('r1'), put('r1', 2n))
    for (const change of [put('r2', 1n), put('r2', 2n), put('r3', 1n), remove('r3'), put('r3', 3n)]) await write(change)
    t.equal((await reader.cells(table)).filter(({ row }) => row === 'r2').length, 1, 'only the current value is kept')
    await write(remove('r2'))
    const held = (await reader.cells(table)).map(({ row, value }) => `${row}=${String(value)}`)
    t.strictSame(held, ['r1=2', 'r3=3'], 'in one millisecond, in one batch or in several; no older version reappears')

    const key = { id: Uint8Array.of(0x00, 0xfe, 0x80) }
    const event = (op: string, after: Record<string, string | null> | null) => ({
      key,
      value: { op, source: { table: 't' }, before: null, after },
    })
    await write(event('c', { big: 'text', 'nöte, x:y': 'n', name: 'a' }))
    await write(event('u', { big: '__debezium_unavailable_value', 'nöte, x:y': null, name: 'b' }))
    t.strictSame((await reader.rows(table))['\x00\xfe\x80'], { 'cf:big': 'text', 'cf:name': 'b' })
    await write(event('d', null))
    t.strictSame(Object.keys(await reader.rows(table)), ['r1', 'r3'])
  })

  void t.test("Confluent's sink makes families of structs", async (t) => {
    const topic = uniqueName('confluent')
    const int32 = { type: 'int32', optional: true } as const
    const inner: Schema = { type: 'struct', optional: true, fields: [{ name: 'n', schema: int32 }] }
    const fields = [
      { name: 'inner', schema: inner },
      { name: 'flat', schema: int32 },
    ]
    const record = { topic, key: 'k', valueSchema: { type: 'struct', optional: false, fields } as const }
    const value = { inner: { n: 1 }, flat: 2 }
    await t.rejects((await openSink(t, link, confluentSink)).write({ ...record, value }), { message: /no table/ })
    const { write } = await openSink(t, { ...link, 'auto.create.tables': 'true' }, confluentSink)
    await write({ ...record, value })
    t.strictSame(await reader.rows(topic), { k: { 'inner:n': '\0\0\0\x01', [`${topic}:flat`]: '\0\0\0\x02' } })
    await write({ ...record, value: { inner: null, flat: 3 } })
    t.strictSame(await reader.rows(topic), { k: { [`${topic}:flat`]: '\0\0\0\x03' } })
  })
  t.end()
}
