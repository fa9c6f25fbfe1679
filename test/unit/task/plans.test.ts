import t from 'tap'
import { ChunkProcessor } from '../../../runtime/pipeline/chunk-processor.ts'
import { Stages } from '../../../runtime/pipeline/stages.ts'
import { transactionConfig } from '../../../runtime/transactions/config.ts'
import { batch, plain, chunkOf } from '../kafka/batches.ts'

const useOf = (path: string, name: string) => ({
  moduleUrl: new URL(path, import.meta.url).href,
  builtIn: true,
  name,
  config: {},
})
const converter = useOf('../../../converters/index.ts', 'org.apache.kafka.connect.storage.StringConverter')

async function missesOf(values: string[], isFirstOffer: boolean) {
  const stages = { key: converter, value: converter, header: converter, transforms: [] }
  const sink = useOf('planning-sink.ts', 'PlanningSink')
  const context = { connector: 'plans', transactionFormat: null, rawConfig: {} }
  const spec = { id: 'plans', stages, sink, transactions: transactionConfig.parse({}), context }
  const processor = await ChunkProcessor.create(spec, await Stages.create(stages))
  await processor.process(chunkOf(batch(plain(...values))), isFirstOffer)
  return [...processor.plans.missing].map((shape) => JSON.parse(shape))
}

t.test('a chunk that keeps missing one plan is given up, but only on its first offer', async (t) => {
  const values = [...Array(100).fill('orders'), 'lines']
  t.same(await missesOf(values, true), ['orders'])
  t.same(await missesOf(values, false), ['orders', 'lines'])
})

t.test('a chunk that keeps bringing new shapes names them all at once', async (t) => {
  const tables = Array.from({ length: 100 }, (_, index) => `table${index}`)
  t.same(
    await missesOf(
      tables.flatMap((table) => [table, table]),
      true,
    ),
    tables,
  )
})
