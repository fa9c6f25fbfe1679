import t from 'tap'
import { isSourceNotice, parseJson, readChange, rowKey, unavailableValueTest, type Value } from '../../sdk/index.ts'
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
