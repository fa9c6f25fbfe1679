import t from 'tap'
import { OriginalRecords } from '../../../runtime/task/dead-letters/original-records.ts'
import { Accounts } from '../../../runtime/task/accounts.ts'
import { BatchWriter } from '../../../runtime/task/deliver/batch-writer.ts'
import { Session } from '../../../runtime/task/session.ts'
import { presenterFor } from '../../../runtime/task/deliver/unit-batch.ts'
import { PassThrough } from '../../../runtime/transactions/pass-through.ts'
import { BadRecordError } from '../../../sdk/index.ts'

const origin = { topic: 'notes', partition: 0 }
const signal = new AbortController().signal
const outputs = [{ target: {}, key: '', data: '' }]
const arrival = (offset: number, failure = null) => ({ origin, offset: BigInt(offset), outputs, failure, size: 1 })
const unitOf = (transaction, ...offsets: number[]) => ({
  transaction,
  pieces: () => [offsets.map((at) => arrival(at))],
})

/** Writes the units with every error tolerated, and gives the offsets of each report of bad records. */
async function reportsOf(units, write, shown = ({ offset }) => Number(offset)) {
  const reports = []
  const options = {
    sink: { write, storesCheckpoint: true, signOfLife() {} },
    present: presenterFor({ encoder() {} }),
    accounts: new Accounts(),
    toleratesErrors: true,
    report: async (records) => void reports.push(records.map(shown)),
    onDurable() {},
  }
  await new BatchWriter(options, { units, positionsAfter: () => [] }, 1000).write(true)
  return reports
}

t.test('records that are rejected together are reported together, and a transaction once', async (t) => {
  const units = [unitOf(null, 0), unitOf({ id: '7' }, 1, 2), unitOf(null, 3)]
  const rejectAll = (batch) => Promise.all(batch.records.map((record) => batch.reject(record, new Error('no'))))
  t.same(await reportsOf(units, rejectAll), [[0, 1, 3]])
})

t.test('each rejected record keeps its own reason', async (t) => {
  const reasons = ['too long', 'too long', 'too short', 'too long']
  const units = reasons.map((_, at) => unitOf(null, at))
  const rejectAll = (batch) =>
    Promise.all(batch.records.map((it, at) => batch.reject(it, new BadRecordError(reasons[at]))))
  t.same(await reportsOf(units, rejectAll, ({ failure }) => failure.fault.message), [reasons])
})

/** Writes two chunks of five loose records, and gives what was written and reported, and where the partition stood. */
async function looseOutcome(toleratesErrors: boolean, write) {
  const sequencer = new PassThrough([{ origin, resumeOffset: 0n }])
  for (const start of [0, 5])
    sequencer.accept(
      origin,
      [0, 1, 2, 3, 4].map((at) => arrival(start + at)),
      BigInt(start + 5),
    )
  const outcome = { written: [], reported: [], resumesAt: 0, fails: false }
  const offsetsOf = (records) => records.map(({ offset }) => Number(offset))
  const options = {
    sink: {
      async write(batch) {
        await write(batch)
        outcome.written.push(...offsetsOf(batch.records))
      },
      storesCheckpoint: true,
      signOfLife() {},
    },
    present: presenterFor({ encoder() {} }),
    accounts: new Accounts(),
    toleratesErrors,
    report: async (records) => void outcome.reported.push(...offsetsOf(records)),
    onDurable: ([{ resumeOffset }]) => (outcome.resumesAt = Number(resumeOffset)),
  }
  await new BatchWriter(options, sequencer.take(Infinity), 1000).write(false).catch(() => (outcome.fails = true))
  return outcome
}

t.test('one bad record in the middle of a chunk is skipped alone, or is where the task stops', async (t) => {
  const isBad = ({ offset }) => offset === 7n
  const refuses = (batch) => (batch.records.some(isBad) ? Promise.reject(new BadRecordError('no')) : undefined)
  const rejects = (batch) => Promise.all(batch.records.filter(isBad).map((it) => batch.reject(it, new Error('no'))))
  for (const write of [refuses, rejects]) {
    const written = [0, 1, 2, 3, 4, 5, 6]
    t.strictSame(await looseOutcome(true, write), {
      written: [...written, 8, 9],
      reported: [7],
      resumesAt: 10,
      fails: false,
    })
    t.strictSame(await looseOutcome(false, write), { written, reported: [7], resumesAt: 7, fails: true })
  }
})

t.test('chunks of loose records have the size that the sink asks for', async (t) => {
  const sizes = []
  await looseOutcome(true, async (batch) => {
    for await (const chunk of batch.chunks(3)) sizes.push(chunk.length)
  })
  t.strictSame(sizes, [3, 3, 3, 1])
})

t.test('skipping a huge transaction leaves the event loop free for heartbeats', async (t) => {
  let [unbroken, longest] = [0, 0]
  let turn = setImmediate(function note() {
    unbroken = 0
    turn = setImmediate(note)
  })
  t.teardown(() => clearImmediate(turn))
  const piece = Array.from({ length: 1000 }, (_, at) => arrival(at))
  function* pieces() {
    for (let count = 0; count < 500; count++) {
      longest = Math.max(longest, (unbroken += piece.length))
      yield piece
    }
    yield [arrival(1000, { fault: {} })]
  }
  const walk = async (batch) => {
    for await (const chunk of batch.chunks()) t.same(chunk, [])
  }
  t.same(await reportsOf([{ transaction: { id: '7' }, pieces }], walk), [[1000]])
  t.ok(longest <= 50_000, `${longest} records in one turn`)
})

t.test('bad records that come one by one share their fetches', async (t) => {
  let fetches = 0
  async function* read({ from, to }) {
    fetches++
    for (let offset = from; offset < to && offset < 3000n; offset++) {
      yield { offset, key: null, value: Buffer.from(String(offset).padEnd(1000)), headers: [] }
    }
  }
  const originals = new OriginalRecords({ read }, 'read_committed')
  const values = []
  for (let offset = 0n; offset < 3000n; offset += 3n) {
    values.push(Number(String((await originals.fetch([{ origin, offset }], signal))[0].value)))
  }
  t.same(
    values,
    Array.from({ length: 1000 }, (_, index) => index * 3),
  )
  t.ok(fetches <= 10, `${fetches} fetches`)
  await t.rejects(originals.fetch([{ origin, offset: 3000n }], signal), /no longer in Kafka/)
})

t.test('an assignment that is revoked as it is given opens no sink', async (t) => {
  const sink = { builtIn: true, definition: { open: () => t.fail('The sink was opened') } }
  const scope = { environment: {}, monitor: { wait() {} }, connector: { sink } }
  const session = new Session(scope, { partitions: [origin], topics: [] })
  const ended = session.run(undefined, () => {})
  session.drain()
  await t.resolves(ended)
})
