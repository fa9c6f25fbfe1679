// Creating, altering and naming tables, and noticing what others do to them.
import t from 'tap'
import { Decimal } from '../../../sdk/index.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { MANY, debezium, decimal, int32, int64, plain, range, schema, sourceTable, struct, text } from './records.ts'
import { rig } from './rig.ts'

const db = await freshDatabase(t)

const ORDERS = 'CREATE TABLE orders (id int PRIMARY KEY)'
const orders = sourceTable('orders', { id: int32 })
const paidOrders = sourceTable('orders', { id: int32, paid: schema('boolean') })

const varchar = (length: number) =>
  schema('string', undefined, {
    parameters: { '__debezium.source.column.type': 'VARCHAR', '__debezium.source.column.length': String(length) },
  })

t.test('columns are added and widened in the transaction that needs them', async (t) => {
  const narrow = {
    id: int32,
    count: int32,
    price: decimal(6, 2),
    code: varchar(2),
    at: debezium('int64', 'time.Timestamp'),
  }
  const wide = {
    id: int64,
    count: decimal(5, 1),
    price: decimal(7, 4),
    code: varchar(5),
    at: debezium('int64', 'time.MicroTimestamp'),
    note: text,
  }
  const { task, rows, columns } = await rig(t, db, '')
  const first = sourceTable('goods', narrow).create({
    id: 1,
    count: 2,
    price: Decimal.parse('9999.99'),
    code: 'ab',
    at: 1n,
  })
  const second = sourceTable('goods', wide).create({
    id: 2n ** 40n,
    count: Decimal.parse('0.5'),
    price: Decimal.parse('0.0001'),
    code: 'abcde',
    at: 1n,
    note: 'n',
  })
  await task.write(first)
  await task.write([first, second])
  t.same(await columns('goods'), [
    'id bigint!',
    'count numeric(11,1)',
    'price numeric(8,4)',
    'code character varying(5)',
    'at timestamp without time zone',
    'note text',
  ])
  t.same(await rows('SELECT * FROM goods ORDER BY id'), [
    '1|2.0|9999.9900|ab|1970-01-01 00:00:00.001|∅',
    '1099511627776|0.5|0.0001|abcde|1970-01-01 00:00:00.000001|n',
  ])
  await task.write(second)
  t.equal(task.reopened, 0, 'our own changes make no plan stale')
})

t.test('both ends of a foreign key are widened, in either order', async (t) => {
  for (const isParentFirst of [true, false]) {
    const { task, rows } = await rig(t, db, `${ORDERS}; CREATE TABLE lines (id int PRIMARY KEY REFERENCES orders)`)
    const both = (schema: typeof int32, id: bigint) =>
      ['orders', 'lines'].map((table) => sourceTable(table, { id: schema }).create({ id }))
    await task.write(both(int32, 1n))
    await task.write(isParentFirst ? [] : both(int32, 2n), both(int64, 2n ** 40n))
    t.same(await rows('SELECT max(id) FROM lines'), ['1099511627776'])
  }
})

t.test('a transaction that is refused leaves no table and no column behind', async (t) => {
  const { task, rows, columns } = await rig(t, db, 'CREATE TABLE orders (id int PRIMARY KEY CHECK (id > 0))', {
    tolerant: true,
  })
  await task.write(orders.create({ id: 1 }), [
    sourceTable('extra', { id: int32 }).create({ id: 1 }),
    paidOrders.create({ id: -1 }),
  ])
  t.same(await columns('orders'), ['id integer!'])
  t.same(await rows(`SELECT id, to_regclass('extra') FROM orders`), ['1|∅'])
})

t.test('a column that a view holds in place is left as it is', async (t) => {
  const { task, rows } = await rig(t, db, `${ORDERS}; CREATE VIEW report AS SELECT id FROM orders`)
  const long = sourceTable('orders', { id: int64 })
  await task.write(long.create({ id: 1n }))
  await task.write(long.create({ id: 2n }))
  t.same(await rows('SELECT count(*) FROM report'), ['2'])
  t.match(task.warnings, [/Cannot widen/])
  await t.rejects(task.write(long.create({ id: 2n ** 40n })), { name: 'BadRecordError', message: /out of range/ })
})

t.test('a column is added while deferred checks are outstanding', async (t) => {
  const { task, rows } = await rig(t, db, 'CREATE TABLE orders (id int PRIMARY KEY REFERENCES orders DEFERRABLE)', {
    chunkSize: 1,
  })
  await task.write([
    orders.create({ id: 1 }),
    orders.truncate(),
    orders.create({ id: 1 }),
    paidOrders.create({ id: 2, paid: true }),
  ])
  t.same(await rows('SELECT * FROM orders ORDER BY id'), ['1|∅', '2|t'])
})

t.test('columns are dropped only on request', async (t) => {
  const ddl = 'CREATE TABLE orders (id int PRIMARY KEY, paid boolean NOT NULL DEFAULT false)'
  const { task, newTask, columns, sql } = await rig(t, db, ddl)
  await task.write([orders.create({ id: 1 })])
  t.same(await columns('orders'), ['id integer!', 'paid boolean!'])
  await sql('ALTER TABLE orders ALTER paid DROP DEFAULT')
  const dropping = newTask({ 'auto.drop': 'true', 'transaction.topic': 'shop.transaction' })
  await dropping.open()
  await dropping.write([paidOrders.create({ id: 2, paid: true }), orders.create({ id: 3 })])
  t.same(await columns('orders'), ['id integer!'])
})

t.test("Debezium's schema-change topic adds and widens columns", async (t) => {
  const { task, columns } = await rig(t, db, 'CREATE TABLE orders (id int PRIMARY KEY, code varchar(2))')
  const column = (name: string, typeName: string, length: bigint | null = null) => ({
    name,
    typeName,
    length,
    scale: null,
  })
  const alter = (table: string) => ({
    type: 'ALTER',
    id: `"shop"."${table}"`,
    table: {
      columns: [
        column('id', 'BIGINT'),
        column('code', 'VARCHAR', 9n),
        column('note', 'TEXT'),
        column('made', 'DATETIME'),
        { ...column('tier', 'INT'), defaultValueExpression: '7' },
      ],
    },
  })
  const source = { connector: 'mysql', db: 'shop', table: 'orders' }
  await task.write(
    plain('shop', {
      source,
      databaseName: 'shop',
      ddl: 'ALTER TABLE …',
      tableChanges: [alter('orders'), alter('unread')],
    }),
  )
  t.same(await columns('orders'), ['id bigint!', 'code character varying(9)', 'note text'])

  await task.write(orders.create({ id: 1 }))
  const foreign = { ...alter('orders'), table: { columns: [column('stray', 'INT')] } }
  await task.write(
    plain('shop', { source: { ...source, db: 'other' }, databaseName: 'other', ddl: '', tableChanges: [foreign] }),
  )
  t.notMatch((await columns('orders')).join(), 'stray', "but not for another database's table of that name")
})

t.test('with evolution off, a column that an admin adds is used with no restart', async (t) => {
  const { task, rows, sql } = await rig(t, db, ORDERS, { tolerant: true, config: { 'auto.evolve': 'false' } })
  await task.write(orders.create({ id: 1 }), paidOrders.create({ id: 2, paid: true }))
  t.match(task.rejected, [{ offset: 1, message: /has no column "paid"/ }])
  await sql('ALTER TABLE orders ADD paid boolean')
  await task.write(paidOrders.create({ id: 3, paid: true }))
  t.same(await rows('SELECT * FROM orders ORDER BY id'), ['1|∅', '3|t'])
})

t.test('other changes by hand are noticed too, and make no record bad', async (t) => {
  const dated = sourceTable('orders', { id: int32, day: debezium('int32', 'time.Date') })
  const { task, rows, sql } = await rig(t, db, 'CREATE TABLE orders (id int PRIMARY KEY, day int)', { tolerant: true })
  await task.write(dated.create({ id: 1, day: 1 }))
  await sql(`ALTER TABLE orders ALTER day TYPE date USING date '1970-01-01' + day`)
  await task.write(dated.create({ id: 2, day: 2 }))
  t.same(await rows('SELECT day FROM orders ORDER BY id'), ['1970-01-02', '1970-01-03'], 'a type')
  await sql('ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, day)')
  await task.write(dated.create({ id: 2, day: 3 }))
  t.same(await rows('SELECT count(*) FROM orders'), ['3'], 'a primary key')
  await sql('ALTER TABLE orders RENAME TO old_orders; CREATE TABLE orders (LIKE old_orders INCLUDING ALL)')
  await sql('INSERT INTO orders TABLE old_orders')
  await task.write(dated.create({ id: 4, day: 4 }))
  t.same(await rows('SELECT id FROM orders EXCEPT SELECT id FROM old_orders'), ['4'], 'another table under the name')
  await sql('DROP TABLE orders')
  await t.rejects(task.write(dated.create({ id: 5, day: 5 })), { name: 'FatalError', message: /"orders" is gone/ })
  t.same(task.rejected, [])
})

t.test('JSON with no schema makes columns from its values', async (t) => {
  const { task, rows, columns } = await rig(t, db, '', { transactionFormat: null })
  const event = (id: bigint, value: object) => plain('app.events', { id, ...value }, { key: { id } })
  await task.write(
    event(1n, { n: 1n, later: null, tags: ['a'] }),
    event(2n, { n: 1.5, later: true }),
    event(1n, { note: 'x' }),
  )
  await task.write(event(3n, { note: 5n }))
  t.same(await columns('"app.events"'), ['id bigint!', 'n numeric', 'tags jsonb', 'later boolean', 'note text'])
  t.same(await rows('SELECT * FROM "app.events" ORDER BY id'), ['1|1|["a"]|∅|x', '2|1.5|∅|t|∅', '3|∅|∅|∅|5'])
})

t.test('names stay text', async (t) => {
  const [table, field] = ['a"; DROP TABLE orders; --', `it's "$1" {x}`]
  const fields = Object.fromEntries([
    ['id', int32],
    [field, text],
    ['__proto__', text],
  ])
  const odd = sourceTable(table, fields)
  const row = (id: number) =>
    Object.fromEntries([
      ['id', id],
      [field, "'); --"],
      ['__proto__', 'p'],
    ])
  const { task, rows } = await rig(t, db, ORDERS)
  await task.writeAll(range(MANY).map((id) => odd.create(row(id))))
  await task.write(odd.update(row(1)), odd.delete(row(2)))
  t.same(await rows('SELECT * FROM "a""; DROP TABLE orders; --" WHERE id < 3'), ["1|'); --|p"])
  await t.rejects(task.write(plain('orders', { id: 1n, ['x'.repeat(64)]: 1n, ['x'.repeat(65)]: 1n })), {
    message: /both name the column/,
  })
})

t.test('two sources never come to one table by accident', async (t) => {
  const { task, newTask, rows, schema } = await rig(t, db, '')
  const row = { valueSchema: struct({ n: int32 }) }
  await task.write(
    plain('eu.shop.sales.orders', { n: 1 }, row),
    plain('eu.shop.sales.refunds', { n: 2 }, row),
    orders.create({ id: 1 }),
  )
  t.same(await rows('SELECT * FROM "eu.shop.sales.orders", "eu.shop.sales.refunds"'), ['1|2'])
  const [one, other] = ['a', 'b'].map((end) => plain('t'.repeat(63) + end, { n: 1 }, row))
  await t.rejects(task.write(one, other), { name: 'FatalError', message: /Both the topic t+a and the topic t+b/ })

  await task.open()
  const archived = sourceTable('orders', { id: int32 }, ['id'], { db: 'archive' })
  const clash = { name: 'FatalError', message: /table shop.public.orders and the table archive.public.orders/ }
  await t.rejects(task.write(archived.create({ id: 2 })), clash, 'even after a restart')
  await t.rejects(task.write(archived.delete({ id: 1 })), clash)

  const rival = newTask({ name: 'rival' })
  await rival.open()
  await t.rejects(rival.write(archived.create({ id: 2 })), clash, 'or by way of two connectors')

  const apart = newTask({ 'table.name.format': `${schema}_\${source.db}.\${source.table}` })
  await apart.open()
  await apart.write(archived.create({ id: 2 }), orders.create({ id: 3 }))
  t.same(await rows(`SELECT * FROM orders, ${schema}_archive.orders a, ${schema}_shop.orders p`), ['1|2|3'])
})

t.test('a table that cannot be made stops the task, and is no bad record', async (t) => {
  const { task, newTask } = await rig(t, db, '', { tolerant: true })
  const keyedByTransaction = { ...orders.create({ id: 1 }), key: { id: '571:1' }, keySchema: struct({ id: text }) }
  await t.rejects(task.write(keyedByTransaction), { name: 'FatalError', hint: /primary.key.fields/ })
  const strict = newTask({ 'auto.create': 'false' })
  await strict.open()
  await t.rejects(strict.write(orders.create({ id: 1 })), { name: 'FatalError', message: /"orders" does not exist/ })
})

t.test('tasks that create the same table at once both succeed', async (t) => {
  const { newTask, rows } = await rig(t, db, '')
  const tasks = range(3).map((n) => newTask({ name: `racer${n}`, 'checkpoint.table': 'raced' }))
  await Promise.all(tasks.map((task) => task.open()))
  await Promise.all(tasks.map((task, id) => task.write((id === 0 ? orders : paidOrders).create({ id }))))
  t.same(await rows('SELECT count(*) FROM orders'), ['3'])
})

t.test('with no schema, a null clears a column that is newer than the plan', async (t) => {
  const { task, rows } = await rig(t, db, '', { transactionFormat: null })
  const user = (id: number, email: string | null) => plain('users', { EMAIL: email }, { key: { id: BigInt(id) } })
  await task.write(user(1, null), user(1, 'a'), user(1, null), user(2, 'b'))
  t.same(await rows('SELECT * FROM users ORDER BY id'), ['1|∅', '2|b'], 'in the batch that adds it')
  await task.writeAll(range(MANY).map((id) => user(id, 'c')))
  await task.writeAll(range(MANY).map((id) => user(id, null)))
  t.same(await rows('SELECT count(*), count(email) FROM users'), [`${MANY}|0`], 'in a later one')

  const visits = sourceTable('visits', null, [])
  const [known, unknown] = [
    { page: 'a', visitor: 'x' },
    { page: 'a', visitor: null },
  ]
  await task.write(visits.create(known), visits.create(unknown), visits.delete(unknown))
  t.same(await rows('SELECT * FROM visits'), ['a|x'], 'and it tells rows with no key apart')
})
