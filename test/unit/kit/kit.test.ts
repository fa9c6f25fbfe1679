import * as fs from 'node:fs'
import { appendFile, open } from 'node:fs/promises'
import t from 'tap'
import { BadRecordError, defineConfig, defineSink, defineTransform, string } from '../../../sdk/index.ts'
import { sinkChecks, tryTransform } from '../../../sdk/testing/index.ts'
import { storeDriver } from './store.ts'

const run = (driver, id) =>
  sinkChecks(driver)
    .find((check) => check.id === id)
    .run()

async function passesAll(t, driver) {
  for (const check of sinkChecks(driver)) await t.resolves(check.run(), check.name)
}

t.test('sound sinks pass', async (t) => {
  for (const [guarantee, keeps, habit] of [
    ['exactly-once', 'every-record'],
    ['exactly-once', 'latest-by-key', 'cannot tell which record is bad'],
    ['converges', 'latest-by-key'],
    ['at-least-once', 'every-record', 'resends blindly'],
  ]) {
    await t.test(`${guarantee}, ${keeps}`, (t) => passesAll(t, storeDriver(guarantee, keeps, habit)))
  }
})

const once = ['exactly-once', 'every-record']
const keyedOnce = ['exactly-once', 'latest-by-key']
const keyed = ['converges', 'latest-by-key']
const log = ['at-least-once', 'every-record']

const brokenSinks = [
  ['order', log, 'reverses batches', /holds .* ahead of/],
  ['order', keyed, 'reverses batches', /holds .* in place of/],
  ['order', log, 'answers early', /After write\(\) resolved, the target lacks/],
  ['text', keyed, 'trims text', /in place of .*padded/],
  ['transactions', log, 'groups by partition', /holds .* ahead of/],
  ['tombstones', keyed, 'drops tombstones', /holds \{"id":1,"text":"first"\}, which should not be there/],
  ['tombstones', log, 'drops tombstones', /lacks \{"id":1,"text":null\}/],
  ['replay', ['converges', 'every-record'], 'appends again', /After a replay.* more than once/],
  ['replay', once, 'forgets its checkpoint', /did not give the checkpoint of the last write/],
  ['replay', once, 'has no claim', /needs claim\(\)/],
  ['bad-record', log, 'drops bad records', /lacks/],
  ['bad-record', log, 'fails on a bad record', /The text is a number/],
  ['bad-record', log, 'rejects a neighbour', /A good record was treated as bad/],
  ['bad-record', once, 'tears transactions', /whole transaction.* should not be there/],
  ['no-tolerance', log, 'catches the error of reject', /resolved past a bad record/],
  ['outage', log, 'swallows outages', /resolved while the target could not be reached/],
  ['outage', log, 'fails in an outage', /throw a RetriableError/],
  ['outage', log, 'blames records for an outage', /A good record was treated as bad/],
  ['outage', log, 'checks nothing', /check\(\) resolved while/],
  ['lost-reply', keyedOnce, 'stores the checkpoint apart', /stored atomically with the data/],
  ['lost-reply', once, 'resends blindly', /reply 1 of a write was lost.* more than once/],
  ['abort', log, 'swallows aborts', /resolved as if it were done, the target lacks/],
  ['checkpoint', once, 'skips empty batches', /no records was not stored/],
  ['checkpoint', once, 'overwrites other partitions', /leave the others/],
  ['fence', once, 'has no fence', /former owner's write\(\) resolved/],
  ['atomic', keyedOnce, 'stores the checkpoint apart', /stored atomically with the data/],
  ['siblings', once, 'evicts its siblings', /after its sibling's claim/],
  ['leaks', log, 'leaks a timer', /still holds a timer$/],
  ['leaks', log, 'leaks a socket', /still holds a socket$/],
  ['leaks', log, 'leaks a file', /still holds a file$/],
]

t.test('broken sinks are caught', async (t) => {
  const caught = ([id, [guarantee, keeps], flaw, message]) =>
    t.rejects(run(storeDriver(guarantee, keeps, flaw), id), { message }, `${id}: a sink that ${flaw}`)
  // These checks stage a fault for a set time, which a crowd of others in this thread would use up.
  const isTimed = ([id]) => ['outage', 'abort', 'leaks'].includes(id)
  await Promise.all(brokenSinks.filter((sink) => !isTimed(sink)).map(caught))
  await Promise.all([
    ...brokenSinks.filter(isTimed).map(caught),
    t.rejects(run({ ...storeDriver(...log, 'ignores aborts'), timeoutMs: 5000 }, 'abort'), {
      message: /After an abort and close\(\): write\(\) did not end/,
    }),
  ])
  t.same(
    new Set(brokenSinks.map(([id]) => id)),
    new Set(sinkChecks(storeDriver(...once)).map(({ id }) => id)),
    'every check has caught one',
  )
})

/** A sink into an array, with no network. */
function memoryDriver(spec, rest = {}) {
  const rows = []
  return {
    sink: defineSink({ name: 'MemorySink', config: defineConfig({}), ...spec(rows) }),
    guarantee: 'at-least-once',
    keeps: 'every-record',
    createTarget: () => {
      rows.length = 0
      return { config: {}, read: () => rows }
    },
    ...rest,
  }
}

t.test('a sink that does not await reject is caught', async (t) => {
  const spec = () => ({
    open: () => ({ write: (batch) => void batch.reject(batch.records[12], new Error('bad')), close() {} }),
  })
  await t.rejects(run(memoryDriver(spec, { badRecord: () => ({}) }), 'bad-record'), { message: /Await reject/ })
})

t.test('a sink with an encoder gets plans, shared targets and reshaped records', async (t) => {
  const shapes = []
  const spec = (rows) => ({
    encoder: (_config, plan) => (record, raw) => {
      if (record.value === 'bad') throw new BadRecordError('bad')
      return { target: plan({ table: 'rows' }), key: String(record.key.id), data: raw.value }
    },
    open: () => ({
      plan: (shape) => (shapes.push(shape), { name: shape.table }),
      async write(batch) {
        if (new Set(batch.records.map((record) => record.target)).size > 1) throw new Error('Targets differ')
        for await (const chunk of batch.chunks()) {
          rows.push(...chunk.map(({ key, data }) => ({ id: Number(key), text: JSON.parse(data).after })))
        }
      },
      close() {},
    }),
  })
  const driver = memoryDriver(spec, {
    record: (_standard, row) => ({ value: { after: row.text }, valueSchema: null }),
    badRecord: () => ({ value: 'bad' }),
    except: ['outage'],
  })
  await run(driver, 'order')
  t.same(shapes, [{ table: 'rows' }], 'a shape is asked about once')
  await passesAll(t, driver)
})

t.test('a sink that keeps borrowed bytes is caught', async (t) => {
  const keeping = (borrowsBytes, keep) =>
    memoryDriver((rows) => ({
      borrowsBytes,
      encoder: () => (record) => ({ target: null, key: String(record.key.id), data: Buffer.from(record.value.text) }),
      open: () => ({
        write(batch) {
          for (const { key, data } of batch.records) {
            const kept = keep(data)
            rows.push(Object.defineProperty({ id: Number(key) }, 'text', { enumerable: true, get: () => String(kept) }))
          }
        },
        close() {},
      }),
    }))
  const asItIs = (data) => data
  await t.rejects(run(keeping(true, asItIs), 'order'), { message: /\\u0000/ })
  await t.resolves(run(keeping(true, Buffer.from), 'order'), 'one that copies them passes')
  await t.resolves(run(keeping(false, asItIs), 'order'), 'one that does not borrow may keep them')
})

t.test('a check that the driver cannot support fails, and is never skipped', async (t) => {
  const driver = memoryDriver(() => ({ open: () => ({ write() {}, close() {} }) }))
  await t.rejects(run(driver, 'outage'), { message: /cannot stage an outage/ })
  await t.rejects(run(driver, 'bad-record'), { message: /no badRecord/ })
})

t.test('a sink that keeps its rows and its checkpoint in two files is caught', async (t) => {
  const linesIn = (path) =>
    fs
      .readFileSync(path, { encoding: 'utf8', flag: 'a+' })
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line))
  const driverFor = (append, rowsFile) => {
    const folder = fs.mkdtempSync(`${root}/`)
    const write = async ({ records, checkpoint }) => {
      const rows = records.map(({ value }) => value)
      if (rowsFile !== 'log') await append(`${folder}/${rowsFile}`, `${JSON.stringify({ rows })}\n`)
      await append(`${folder}/log`, `${JSON.stringify({ rows, checkpoint })}\n`)
    }
    const spec = () => ({
      open: () => ({ claim: async () => linesIn(`${folder}/log`).at(-1)?.checkpoint, write, close() {} }),
    })
    const read = () => linesIn(`${folder}/${rowsFile}`).flatMap(({ rows }) => rows)
    return memoryDriver(spec, { guarantee: 'exactly-once', createTarget: () => ({ config: {}, read }) })
  }
  const root = t.testdir()
  const byHandle = (path, text) => open(path, 'a').then((file) => file.write(text).finally(() => file.close()))
  for (const append of [(...given) => appendFile(...given), (...given) => fs.appendFileSync(...given), byHandle]) {
    await t.rejects(run(driverFor(append, 'rows'), 'atomic'), { message: /stored atomically with the data/ })
    await t.resolves(run(driverFor(append, 'log'), 'atomic'), 'one that has both in one line passes')
  }
})

t.test('the kit says so when it cannot cut a write short', async (t) => {
  let stored
  const write = (rows) => (batch) =>
    void (rows.push(...batch.records.map(({ value }) => value)), (stored = batch.checkpoint))
  const spec = (rows) => ({ open: () => ({ claim: async () => stored, write: write(rows), close() {} }) })
  await t.rejects(run(memoryDriver(spec, { guarantee: 'exactly-once' }), 'atomic'), {
    message: /Atomicity was not checked/,
  })
})

t.test('tryTransform', async (t) => {
  const config = defineConfig({ prefix: string({ doc: 'A prefix.', default: '' }) })
  const tried = (create, raw?) => tryTransform(defineTransform({ name: 'Tried', config, create }), raw)

  const route = await tried(
    ({ prefix }) =>
      (record) => ({ ...record, topic: prefix + record.topic }),
    { prefix: 'eu.' },
  )
  t.match(route({ topic: 'orders' }), { topic: 'eu.orders', origin: { topic: 'orders' } })
  t.equal((await tried(() => () => null))({}), null)

  for (const [transform, message] of [
    [(record) => ((record.value.deep.n = 2n), record), /changed its input in place/],
    [() => undefined, /must return a whole record/],
    [async (record) => record, /must return a whole record/],
    [(record) => ({ value: record.value }), /must return a whole record/],
    [(record) => ({ ...record, offset: 9n }), /offset or origin/],
  ]) {
    const apply = await tried(() => transform)
    t.throws(() => apply({ value: { deep: { n: 1n } } }), { message })
  }

  const row = { type: 'struct', optional: false, fields: [] }
  const valueSchema = { ...row, fields: [{ name: 'lines', schema: { type: 'array', optional: false, items: row } }] }
  const adding = await tried(() => (record) => ({ ...record, value: { lines: [{ region: 'north' }] } }))
  t.throws(() => adding({ value: { lines: [] }, valueSchema }), /field value.lines\[\].region, which valueSchema lacks/)
  t.ok(adding({ value: { lines: [] } }), 'with no schema it may add what it likes')
})
