// Small streams in each format. Unless it says otherwise, one inserts (1, a) and (2, b), updates row 1 to c, and deletes row 2.
const json = JSON.stringify
const keyless = (...values) => values.map((value) => ({ key: null, value: json(value) }))
const row = (id, v) => ({ id, v })

export const flink = keyless(
  { before: null, after: row(1, 'a'), op: 'c' },
  { before: null, after: row(2, 'b'), op: 'c' },
  { before: row(1, 'a'), after: null, op: 'd' },
  { before: null, after: row(1, 'c'), op: 'c' },
  { before: row(2, 'b'), after: null, op: 'd' },
)

let position = 0
const goldenGateMessage = (op_type, images) => ({
  table: 'SHOP.T',
  op_type,
  op_ts: '2031-05-10 06:07:08.000000',
  pos: String(++position).padStart(20, '0'),
  primary_keys: ['ID'],
  ...images,
})

export const goldengate = keyless(
  goldenGateMessage('I', { after: { ID: 1, V: 'a' } }),
  goldenGateMessage('I', { after: { ID: 2, V: 'b' } }),
  goldenGateMessage('U', { before: { ID: 1, V: 'a' }, after: { ID: 1, V: 'c' } }),
  goldenGateMessage('D', { before: { ID: 2, V: 'b' } }),
)

/** Row 1 has its columns changed one at a time, and then its key, and no update repeats the rest. */
export const compressed = keyless(
  goldenGateMessage('I', { after: { ID: 9, V: 'gone' } }),
  goldenGateMessage('T', {}),
  goldenGateMessage('I', { after: { ID: 7, V: 'a', W: 'x' } }),
  goldenGateMessage('U', { before: {}, after: { ID: 7, V: 'c' } }),
  goldenGateMessage('U', { before: { ID: 7 }, after: { ID: 1, W: 'y' } }),
)

const maxwellRecord = (type, xid, data, others = {}) => ({
  key: json({ database: 'shop', table: 't', 'pk.id': data.id }),
  value: json({ database: 'shop', table: 't', type, ts: 1936159628, xid, data, ...others }),
})

export const maxwell = [
  maxwellRecord('insert', 6, row(1, 'a'), { xoffset: 0 }),
  maxwellRecord('insert', 6, row(2, 'b'), { commit: true }),
  maxwellRecord('update', 7, row(1, 'c'), { commit: true, old: { v: 'a' } }),
  maxwellRecord('delete', 8, row(2, 'b'), { commit: true }),
]

const canalMessage = (type, data, old = null) => ({
  ...{ id: 1, database: 'shop', table: 't', pkNames: ['id'], isDdl: false, mysqlType: { id: 'int', v: 'varchar(9)' } },
  ...{ type, data, old },
})

export const canal = keyless(
  canalMessage('INSERT', [row('1', 'a'), row('2', 'b')]),
  canalMessage('UPDATE', [row('1', 'c')], [{ v: 'a' }]),
  canalMessage('DELETE', [row('2', 'b')]),
)

const cloudEvent = (op, before, after) => ({
  key: json({ id: (after ?? before).id }),
  value: json({
    ...{ specversion: '1.0', type: 'io.debezium.connector.postgresql.DataChangeEvent', data: { before, after } },
    ...{ iodebeziumop: op, iodebeziumdb: 'shop', iodebeziumschema: 'public', iodebeziumtable: 't' },
  }),
})

export const cloudEvents = [
  cloudEvent('c', null, row(1, 'a')),
  cloudEvent('c', null, row(2, 'b')),
  cloudEvent('u', null, row(1, 'c')),
  cloudEvent('d', row(2, null), null),
]

const struct = (fields, traits = {}) => ({
  type: 'struct',
  optional: true,
  fields: Object.entries(fields).map(([field, type]) => ({
    field,
    optional: true,
    ...(typeof type === 'string' ? { type } : type),
  })),
  ...traits,
})
const rowSchema = struct({ id: 'int32', v: 'string' })
const envelopeSchema = struct(
  { before: rowSchema, after: rowSchema, source: struct({ table: 'string' }), op: 'string' },
  { name: 'shop.t.Envelope' },
)
const withSchema = (id, schema, payload) => ({
  key: json({ schema: struct({ id: 'int32' }), payload: { id } }),
  value: payload && json({ schema, payload }),
})
const event = (op, before, after) =>
  withSchema((after ?? before).id, envelopeSchema, { before, after, source: { table: 't' }, op })

/** Debezium's creates of (1, a) and (2, b), the delete of row 2, and its tombstone. */
export const fourEvents = [
  event('c', null, row(1, 'a')),
  event('c', null, row(2, 'b')),
  event('d', row(2, 'b'), null),
  withSchema(2, null, null),
]

export const rowAndTombstone = [withSchema(1, rowSchema, row(1, 'a')), withSchema(1, null, null)]
