import { BadRecordError, boolean, defineConfig, defineSink, int, RetriableError } from '../../../sdk/index.ts'
import type { Batch, EncodedRecord, Struct } from '../../../sdk/index.ts'
import { Connection } from './network.ts'
import type { SimulatedWorker } from './worker.ts'
import { currentOwner } from './world.ts'

type Item = EncodedRecord<null>

const changeOf = ({ data }: Item) => String(data).trimEnd()
const poisonError = (change: string) => new BadRecordError(`Poison in ${change} `)

/** Walks the batch, and deals with each bad record in the way that its poison says. Gives the rest, and the rejections. */
async function goodRecords(batch: Batch<Item>, { site }: SimulatedWorker, waitsForRejections: boolean) {
  const records: Item[] = []
  for await (const chunk of batch.chunks()) records.push(...chunk)
  const having = (poison: string) => records.filter((record) => site.poisons.get(changeOf(record)) === poison)
  const [unnamed] = having('refused')
  if (unnamed) throw poisonError(changeOf(unnamed))
  const bad = having('rejected')
  const rejections = bad.map((record) => batch.reject(record, poisonError(changeOf(record))))
  if (waitsForRejections) await Promise.all(rejections)
  const isBad = (record: Item) => bad.some((it) => it === record || (it.transaction ?? it) === record.transaction)
  return { records: records.filter((record) => !isBad(record)), rejections }
}

/** Writes to the model target: exactly once as Postgres does, or at least once as the other sinks do. */
export default defineSink({
  name: 'ModelSink',
  config: defineConfig({
    'stores.checkpoint': boolean({ doc: 'Whether the checkpoint goes with the rows.' }),
    'row.bytes': int({ doc: 'The size of an encoded row. Large ones fill the buffers, and spill.' }),
  }),
  encoder: (config) => (record) => {
    if (record.value === null) return null
    const { change, row } = record.value as Struct & { change: string; row: string }
    if (currentOwner<SimulatedWorker>().site.poisons.get(change) === 'unencodable') throw poisonError(change)
    return { target: null, key: row, data: change.padEnd(config['row.bytes']) }
  },
  async open({ 'stores.checkpoint': storesCheckpoint }, context) {
    const worker = currentOwner<SimulatedWorker>()
    const { world, target, judge, books } = worker.site
    const { random } = world
    const connection = new Connection(world, worker, target)
    const id = await connection.send(() => target.connect(), context.signal)
    const book = worker.books.get(context.taskId)!
    worker.openSinks++

    async function write(batch: Batch<Item>, signal: AbortSignal) {
      await connection.send(() => 'BEGIN', signal)
      const mayNotWait = !storesCheckpoint && context.rawConfig['errors.tolerance'] === 'all'
      const { records, rejections } = await goodRecords(batch, worker, !mayNotWait || random.chance(0.5))
      const rows = records.map((record) => judge.rowAt(record.origin, record.offset))
      if (records.some((record, index) => changeOf(record) !== rows[index].change || record.key !== rows[index].key)) {
        judge.breach('G1', 'A record does not hold what Kafka has at its offset')
      }
      const { checkpoint } = batch
      const acknowledge = () => book.acknowledged.push(...records.map(({ origin }) => origin.topic))
      if (storesCheckpoint) {
        await connection.send(() => (target.commit(id, rows, checkpoint), books.unheardWrites++), signal)
        books.unheardWrites--
        return void acknowledge()
      }
      // With no atomic write, an outage leaves the first units written.
      const cutAt = random.chance(target.lossRate) ? random.pick(rows)?.unit : undefined
      const written = cutAt ? rows.slice(0, rows.map(({ unit }) => unit).indexOf(cutAt)) : rows
      await connection.send(() => target.put(id, written, checkpoint), signal)
      if (cutAt) throw new RetriableError('The target went away in mid-write')
      // The task counts the batch once the rejections that were not waited for have ended too.
      Promise.all(rejections).then(acknowledge, () => {})
    }

    return {
      ...(storesCheckpoint && {
        claim: (partitions, signal) => connection.send(() => target.claim(id, partitions), signal),
      }),
      write,
      close: () => void worker.openSinks--,
    }
  },
})
