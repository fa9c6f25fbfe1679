import t from 'tap'
import { readerOf } from '../../dev/services/servers/hbase/reader.ts'
import { fieldRows } from '../integration/hbase/changes.ts'
import { openSink } from '../integration/hbase/direct.ts'
import { privateServer } from '../support/services.ts'
import { until } from '../support/wait.ts'

const guard = 'org.apache.hadoop.hbase.security.access.AccessController'
const classes = ['master', 'region', 'regionserver'].map((part) => [`hbase.coprocessor.${part}.classes`, guard])
const properties = { 'hbase.security.authorization': true, ...Object.fromEntries(classes) }
const { address: hbase } = await privateServer(t, 'hbase', { properties })
const link = { 'hbase.zookeeper.quorum': `${hbase.host}:${hbase.zooKeeperPort}`, 'counter.enabled': 'false' }
const owner = { 'hbase.rest.url': hbase.gatewayUrl, 'counter.enabled': 'false' }

/** The gateway runs as the servers' own user, who may do anything. A row of hbase:acl is what `grant` writes. */
async function createAndGrant(table: string, config: Record<string, string>) {
  await (await openSink(t, { ...owner, ...config })).write({ topic: table, key: 'first', value: 'v' })
  await grant(table)
}

async function grant(table: string) {
  const base64 = (text: string) => Buffer.from(text).toString('base64')
  const body = JSON.stringify({
    Row: [{ key: base64(table), Cell: [{ column: base64('l:writer'), $: base64('RW') }] }],
  })
  const request = { method: 'PUT', headers: { 'content-type': 'application/json' }, body }
  await until(async () => (await fetch(`${hbase.gatewayUrl}/hbase:acl/${table}`, request)).ok, 'the grant')
}

/** A grant reaches the region servers a moment later. */
async function writer(table: string, config: Record<string, string>) {
  const restricted = {
    ...link,
    ...config,
    'hbase.user': 'writer',
    'auto.create.tables': 'false',
    'auto.create.column.families': 'false',
  }
  const sink = await openSink(t, restricted, undefined, [table])
  await until(() => sink.write({ topic: table, key: 'first', value: 'v' }).then(() => true), 'the right to write')
  return sink
}

t.test('READ and WRITE are enough for an archive', async (t) => {
  await createAndGrant('archive', {})
  const stranger = await openSink(t, { ...link, 'hbase.user': 'stranger' })
  await t.rejects(stranger.write({ topic: 'archive', key: 'k', value: 'v' }), {
    name: 'FatalError',
    message: /AccessDenied/,
  })
  await (await writer('archive', {})).write(...['a', 'b'].map((value) => ({ topic: 'archive', key: 'k', value })))
  t.same(Object.values((await readerOf(hbase).rows('archive')).k), ['b', 'a'])
})

t.test('and for a column for each field, whose change events need them on the notes too', async (t) => {
  await createAndGrant('orders', { layout: 'columns' })
  const change = (op, lsn, after) => ({
    topic: 'orders',
    key: after,
    value: { op, source: { table: 'orders', lsn }, after },
  })
  const config = { layout: 'columns', 'notes.table': 'notes' }
  await (await openSink(t, { ...owner, ...config })).write({ ...change('c', 1n, { id: 1n }), topic: 'other' })
  const refused = await writer('orders', config)
  await t.rejects(refused.write(change('c', 10n, { id: 1n })), { name: 'FatalError', hint: /'RW', 'notes'/ })

  await grant('notes')
  const write = (...changes) =>
    until(async () => (await writer('orders', config)).write(...changes).then(() => true), 'the right to the notes')
  await write(change('c', 10n, { id: 1n }), change('t', 20n, null), change('c', 30n, { id: 2n }))
  t.same(await fieldRows(hbase, 'orders'), [{ id: '2' }])
})
