import { randomBytes } from 'node:crypto'
import type { SinkCheck } from '../sink-checks.ts'
import type { ChangeCheckId, ChangeDriver } from './driver.ts'
import { ChangeTrial } from './trial.ts'

interface ChangeCheck {
  /** As it reads after "the sink". */
  readonly promise: string
  run(trial: ChangeTrial): Promise<void>
}

const [A, B] = ['a'.repeat(3000), 'b'.repeat(3000)]

type Table = ReturnType<ChangeTrial['source']['table']>

/** Only one of two rows changes afterwards, and the sink has been reopened in between. */
async function afterSchemaChange(trial: ChangeTrial, column: string, alter: (table: Table) => void): Promise<void> {
  const orders = trial.source.table()
  for (const id of [1, 2]) orders.insert(id, { body: 'short' })
  await trial.deliver('Before the schema changes')
  await trial.close()
  alter(orders)
  orders.update(1, { title: 'changed' })
  await trial.orStop([column], () => trial.deliver('After the schema has changed'))
}

const CHECKS: Readonly<Record<ChangeCheckId, ChangeCheck>> = {
  rows: {
    promise: 'follows creates, updates and deletes, also through replays',
    async run(trial) {
      const orders = trial.source.table()
      for (const id of [1, 2, 3]) orders.insert(id, { body: 'short' })
      orders.update(1, { title: 'changed', body: null })
      orders.delete(2)
      orders.delete(3)
      orders.insert(3, { title: 'back again' })
      await trial.deliver('After the changes', 3)
      for (const from of [5, 0]) await trial.replay(from)
    },
  },
  'large-value': {
    promise: 'keeps a large value that an update leaves out',
    async run(trial) {
      const orders = trial.source.table()
      for (const id of [1, 2]) orders.insert(id, { body: A })
      for (let step = 0; step < 20; step++) orders.update(1 + (step % 2), { title: `v${step}` })
      await trial.deliver('After updates that leave a value out', 9)
      orders.delete(2)
      await trial.deliver('After a delete')
      for (const from of [2, 0]) await trial.replay(from, 9)
    },
  },
  'lost-value': {
    promise: 'stops at a left-out value that it never had',
    async run(trial) {
      const orders = trial.source.table()
      orders.insert(1, { body: A })
      trial.loseEvents()
      orders.update(1, { title: 'changed' })
      await trial.orStop(['body'], () => trial.deliver('After an update of a row that it lacks'))
    },
  },
  'key-change': {
    promise: 'moves a row with its large value, or stops and names the column',
    async run(trial) {
      const orders = trial.source.table()
      orders.insert(1, { body: A })
      orders.update(1, { id: 2 })
      orders.insert(1, { body: B })
      orders.update(2, { id: 3 })
      await trial.orStop(['body'], async () => {
        await trial.deliver('After key changes', 2)
        for (const from of [1, 3, 0]) await trial.replay(from)
      })
    },
  },
  truncate: {
    promise: "empties a table of its earlier rows, and of no other table's",
    async run(trial) {
      const [orders, lines] = [trial.source.table(), trial.source.table({ table: 'lines' })]
      for (const table of [orders, lines]) table.insert(1)
      orders.truncate()
      orders.insert(2, { body: A })
      for (let step = 0; step < 10; step++) orders.update(2, { title: `v${step}` })
      await trial.deliver('After a truncate')
      for (const from of [2, 0]) await trial.replay(from, 5)
    },
  },
  'two-sources': {
    promise: 'keeps the tables of two sources apart, or stops and names both',
    async run(trial) {
      const [east, west] = [trial.source.table(), trial.source.table({ server: 'west' })]
      east.insert(1, { title: 'east' })
      west.insert(1, { title: 'west' })
      east.truncate()
      east.insert(2)
      await trial.orStop(['east', 'west'], () => trial.deliver('After changes from two sources', 1))
    },
  },
  'two-schemas': {
    promise: 'keeps tables of one name and topic apart, or stops and names both',
    async run(trial) {
      const first = trial.source.table({ topic: 'shop.all.tables' })
      first.insert(1)
      await trial.deliver('After the first table', 1)
      await trial.close()
      trial.source.table({ namespace: 'sales', topic: 'shop.all.tables' }).insert(2)
      first.truncate()
      await trial.orStop(['public', 'sales'], () => trial.deliver('After changes from two schemas', 1))
    },
  },
  'added-partition': {
    promise: 'follows a key that moves to an added partition, or stops and says so',
    async run(trial) {
      const orders = trial.source.table()
      for (const id of [1, 2]) orders.insert(id, { title: 'v1', body: A })
      orders.update(1, { title: 'v2' })
      await trial.deliver('Before a partition is added')
      await trial.close()
      orders.partitionOf = () => 1
      orders.update(1, { title: 'v3' })
      orders.delete(2)
      await trial.orStop([/partition/], async () => {
        await trial.deliver('After changes in an added partition')
        // The old partition alone is read again.
        trial.source.log.push(...trial.source.log.splice(0, 3))
        await trial.replay(trial.source.log.length - 3)
      })
    },
  },
  'replaced-source': {
    promise: 'takes changes whose positions have started afresh, or stops and says so',
    async run(trial) {
      const orders = trial.source.table()
      for (const id of [1, 2, 3]) orders.insert(id, { title: 'old server' })
      orders.delete(3)
      await trial.deliver('Before the source is replaced')
      await trial.close()
      trial.source.lsn = 1000n
      orders.update(1, { title: 'new server' })
      orders.delete(2)
      orders.insert(3)
      await trial.orStop([/position|LSN/i], () => trial.deliver('After the source was replaced'))
    },
  },
  'dropped-column': {
    promise: 'lets go of the value of a dropped column, or stops and names it',
    async run(trial) {
      const orders = trial.source.table()
      orders.insert(1, { body: 'soon gone' })
      await trial.deliver('Before the column is dropped')
      await trial.close()
      orders.dropColumn('body')
      orders.update(1, { title: 'changed' })
      await trial.orStop(['body'], () => trial.deliver('After a column was dropped'))
    },
  },
  'filled-column': {
    promise: "gives its rows a new column's default, or stops and names the column",
    run: (trial) => afterSchemaChange(trial, 'tier', (orders) => orders.addColumn('tier', 'free')),
  },
  'renamed-column': {
    promise: 'follows a renamed column in all its rows, or stops and names it',
    run: (trial) => afterSchemaChange(trial, 'text', (orders) => orders.renameColumn('body', 'text')),
  },
  keyless: {
    promise: 'keeps each row of a table with no key, once',
    async run(trial) {
      const log = trial.source.table({}, false)
      for (const title of ['x', 'x', 'y']) log.insert(1, { title })
      await trial.deliver('After rows with no key')
      await trial.replay(0)
    },
  },
  'second-snapshot': {
    promise: 'does not double the rows of a table with no key at its second snapshot, or stops and says so',
    async run(trial) {
      const log = trial.source.table({}, false)
      for (const title of ['x', 'x', 'y']) log.insert(1, { title })
      trial.loseEvents()
      log.snapshot()
      await trial.deliver('After a snapshot of rows with no key')
      log.snapshot()
      await trial.orStop(['snapshot', 'no key'], () => trial.deliver('After a second snapshot'))
    },
  },
  'other-key': {
    promise: 'takes no zero in an old row for the value of a configured key, or stops and asks for whole old rows',
    async run(trial) {
      trial.config = trial.driver.keyedBy?.('code') ?? {}
      const orders = trial.source.table()
      orders.insert(1, { code: 0 })
      orders.insert(2, { code: 7 })
      orders.delete(2)
      orders.update(1, { code: 8 })
      await trial.orStop([/whole old row|REPLICA IDENTITY/], () => trial.deliver('After a delete and an update', 1))
    },
  },
}

async function runCheck(driver: ChangeDriver, check: ChangeCheck): Promise<void> {
  const name = randomBytes(6).toString('hex')
  const target = await driver.createTarget(name)
  const trial = new ChangeTrial(driver, target, name)
  try {
    await check.run(trial)
  } finally {
    await trial.close()
    await target.close?.()
  }
}

/** The checks for a sink that copies tables from change events: it ends equal to its source, or stops and says why. */
export function changeChecks(driver: ChangeDriver): SinkCheck<ChangeCheckId>[] {
  return (Object.entries(CHECKS) as [ChangeCheckId, ChangeCheck][])
    .filter(([id]) => !driver.except?.includes(id) && (id !== 'other-key' || driver.keyedBy !== undefined))
    .map(([id, check]) => ({
      id,
      name: `${id}: ${driver.sink.name} ${check.promise}`,
      run: () => runCheck(driver, check),
    }))
}
