import t from 'tap'
import { isSourceNotice, parseJson, readChange, rowKey, unavailableValueTest, type Value } from '../../sdk/index.ts'
import { formerRow, readChanges, sourceTable, tableLabel } from '../../sdk/index.ts'
import { testRecord } from '../../sdk/testing/index.ts'
import { loadScenario } from '../support/fixtures.ts'

function recorded(name: string) {
  const payload = (text: string | null) => {
    const whole = text === null ? null : (parseJson(text) as { payload?: Value })
    return (whole && 'payload' in whole ? whole.payload : whole) as Value
  }
  return loadScenario(name).records.map(({ topic, key, value, headers }) =>
    testRecord({
      topic,
      key: payload(key),
      value: payload(value),
      headers: headers.map(([key, value]) => ({ key, value, schema: null })),
    }),
  )
}

t.test('every recorded value is either a change or a notice', async (t) => {
  for (const name of ['bank-schemaless', 'logical-messages', 'table-shapes', 'mysql-crash-separate-371']) {
    const undecided = recorded(name).filter(
      (record) => record.value !== null && isSourceNotice(record) === (readChange(record) !== null),
    )
    t.same(undecided, [], name)
  }
})

t.test("a user's record that shares a field name with them is neither", async (t) => {
  const values: Value[] = [
    { op: 'c', source: 'web', after: {} },
    { op: 'd', source: {} },
    { status: 'END' },
    { ts_ms: 1n },
    { ddl: '' },
    'c',
  ]
  for (const value of values)
    t.same([readChange(testRecord({ value })), isSourceNotice(testRecord({ value }))], [null, false])
})

t.test('the halves of key changes, and their placeholders', async (t) => {
  const halves = recorded('toast')
    .flatMap((record) => readChange(record) ?? [])
    .filter((change) => change.isKeyChange)
  t.same(halves.map(({ operation, table, before, after }) => `${operation} ${table} ${(after ?? before)?.id}`).sort(), [
    'create documents 20',
    'create documents 40',
    'delete documents 2',
    'delete documents 4',
  ])
  const isUnavailable = unavailableValueTest()
  const moved = Object.entries(halves.find(({ after }) => after?.id === 20n)!.after!)
  t.same(
    moved.filter(([, value]) => !isUnavailable(value)).map(([name]) => name),
    ['id', 'title'],
  )
})

t.test("a placeholder of the user's own", async (t) => {
  const isUnavailable = unavailableValueTest('hex:6e6f')
  for (const value of [
    'no',
    Buffer.from('no'),
    ['no'],
    [110, 111],
    new Map([['no', 'no']]),
    '{"no":"no"}',
    ['7fa3b767-c460-354a-abe4-d49030b349c7'],
  ])
    t.ok(isUnavailable(value))
  for (const value of ['not', ['no', 'no'], [110], null, '__debezium_unavailable_value']) t.notOk(isUnavailable(value))
})

t.test("the router's field is no part of a row's key", async (t) => {
  t.same(rowKey(recorded('bank-partitioned-by-xid').find((record) => readChange(record))!).value, { id: 1n })
})

const change = (value, key: Value = { id: 2n }) =>
  readChange(testRecord({ key, value: { source: { name: 'east', db: 'shop', table: 'orders' }, ...value } }))!

t.test('a table is named by its source too', async (t) => {
  const [east, again, west] = ['east', 'east', 'west'].map((name) =>
    sourceTable(change({ op: 't', source: { name, db: 'shop', schema: 'public', table: 'orders' } })),
  )
  t.equal(east, again)
  t.same([east, west].map(tableLabel), [
    'shop.public.orders of the source east',
    'shop.public.orders of the source west',
  ])
})

t.test("positions grow along each source's log", async (t) => {
  const logs = {
    postgres: [{ lsn: 9n }, { lsn: null, sequence: '["9","10"]' }, { lsn: 2n ** 52n + 1n }],
    mysql: [
      { file: 'binlog.000009', pos: 4_000_000_000n },
      { file: 'binlog.000010', pos: 4n },
    ],
    oracle: [{ scn: '99' }, { scn: '100' }],
    sqlServer: [{ commit_lsn: '00000025:ffff0d08:0025' }, { commit_lsn: '00000026:00000001:0001' }],
    mongo: [
      { ts_ms: 1936159628000n, ord: 70 },
      { ts_ms: 1936159629000n, ord: 1 },
    ],
  }
  for (const [name, log] of Object.entries(logs)) {
    const positions = log.map((source) => change({ op: 'c', after: {}, source }).position)
    t.ok(
      positions.every((position, at) => position !== null && position > (positions[at - 1] ?? 0n)),
      name,
    )
  }
  for (const source of [{ ts_ms: 5n }, { lsn: -1n }, { lsn: 2n ** 60n }, { file: '', pos: 0n }])
    t.equal(change({ op: 'c', after: {}, source }).position, null)
})

t.test('the second half of a key change has the former key, and the position of the first', async (t) => {
  const halves = recorded('toast').flatMap((record) => readChanges(record) ?? [])
  const created = halves.find(({ after }) => after?.id === 20n)!
  t.same(created.formerKey?.value, { id: 2n })
  t.equal(created.position, halves.find(({ isKeyChange, before }) => isKeyChange && before?.id === 2n)!.position)
})

t.test('fields outside the key are taken only from a whole old row', async (t) => {
  const former = (value, fields = ['code'], key?) => formerRow(change(value, key), fields, 'id.fields')
  const row = { id: 2n, code: 7n, title: 'x' }
  t.same(former({ op: 'd', before: row }), row)
  t.same(former({ op: 'd', before: { ...row, code: 0n } }), { ...row, code: 0n })
  t.same(former({ op: 'u', before: row, after: { ...row, code: 8n } }), row)
  t.same(former({ op: 'u', before: null, after: row }, ['id']), row)
  t.same(former({ op: 'u', before: null, after: row }, ['code'], { transaction: '7' }), row)
  for (const value of [
    { op: 'u', before: null, after: row },
    { op: 'd', before: null },
    { op: 'd', before: { id: 2n, code: 0n, title: '', body: null, at: '1970-01-01T00:00:00.000000Z' } },
  ])
    t.throws(() => former(value), /id.fields needs whole old rows, .* shop.orders of the source east/)
})
