import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import t from 'tap'
import { ChunkProcessor } from '../../../runtime/pipeline/chunk-processor.ts'
import { unpackArrivals } from '../../../runtime/pipeline/packing.ts'
import { Stages } from '../../../runtime/pipeline/stages.ts'
import { TargetInterner } from '../../../runtime/pipeline/targets.ts'
import { transactionConfig } from '../../../runtime/transactions/config.ts'
import { batch, chunkOf } from '../kafka/batches.ts'

const use = (path: string, name: string, config = {}) => ({
  moduleUrl: new URL(path, import.meta.url).href,
  builtIn: path.startsWith('../'),
  name,
  config,
})
const own = (name: string) => use('plugins.ts', name)
const builtIn = (name: string, config) => ({
  transform: use('../../../transforms/index.ts', `org.apache.kafka.connect.transforms.${name}`, config),
  predicate: null,
  negate: false,
})
const json = use('../../../converters/index.ts', 'org.apache.kafka.connect.json.JsonConverter', {
  'schemas.enable': 'false',
})

/** The key and the data of each entry that one chunk of records ends as. */
async function encoded(converter, transforms, sink, records: (string | null)[][]) {
  const stages = { key: json, value: converter, header: json, transforms }
  const context = { connector: 'styles', transactionFormat: null, rawConfig: {} }
  const spec = { id: 'styles', stages, sink, transactions: transactionConfig.parse({}), context, lendsBytes: false }
  const processor = await ChunkProcessor.create(spec, await Stages.create(stages))
  const bytes = batch(
    records.map(([key, value]) => ({ key: key && Buffer.from(key), value: value && Buffer.from(value) })),
  )
  const { arrivals } = await processor.process({ ...chunkOf(bytes), topic: 'orders', partition: 0 }, false)
  return unpackArrivals(arrivals, () => ({ topic: 'orders', partition: 0 }), null, new TargetInterner()).flatMap(
    ({ failure, outputs }) => failure?.fault.message ?? outputs.map(({ key, data }) => `${key} ${data}`),
  )
}

t.test('plugins of either style work between the built-in ones, in every mix', async (t) => {
  const values = [
    '{"id":1,"status":"paid","note":{"by":"é"}}',
    '{"id":2,"status":"open"}',
    '{"status":"paid","id":3,"visits":5}',
    '{"id":4,"status":"paid"}',
    '{"id":5,"note":null}',
    '{"id":6,"status":"paid"}',
  ]
  const styles = ['Object', 'Indexed']
  const mixes = styles.flatMap((one) =>
    styles.flatMap((two) => styles.flatMap((three) => styles.map((four) => [one, two, three, four]))),
  )
  for (const converter of [json, own('ObjectConverter'), own('IndexedConverter')]) {
    for (const [first, predicate, second, sink] of mixes) {
      const transforms = [
        builtIn('ReplaceField$Value', { renames: 'status:state' }),
        { transform: own(`${first}Transform`), predicate: own(`${predicate}Predicate`), negate: false },
        builtIn('ValueToKey', { fields: 'id' }),
        { transform: own(`${second}Transform`), predicate: null, negate: false },
        builtIn('ReplaceField$Value', { exclude: 'id' }),
      ]
      const entries = await encoded(
        converter,
        transforms,
        own(`${sink}Sink`),
        values.map((value) => [null, value]),
      )
      t.strictSame(
        entries.map((entry) => entry.split(' ').map((part) => JSON.parse(part))),
        [
          [{ id: 1 }, { state: 'paid', note: { by: 'é' }, visits: 2 }],
          [{ id: 2 }, { state: 'open', visits: 1 }],
          [{ id: 3 }, { state: 'paid', visits: 7 }],
          [{ id: 5 }, { note: null, visits: 1 }],
          [{ id: 6 }, { state: 'paid', visits: 2 }],
        ],
        [converter.name, first, predicate, second, sink].join(),
      )
    }
  }
})

t.test("the guide's sink that reads records in place", async (t) => {
  const guide = readFileSync(new URL('../../../docs/guides/writing-a-plugin.md', import.meta.url), 'utf8')
  const folder = mkdtempSync(join(tmpdir(), 'guide-test-'))
  t.teardown(() => rmSync(folder, { recursive: true }))
  const file = join(folder, 'sink.mjs')
  writeFileSync(file, /^## Reading records in place$.*?^```js\n(.*?)^```$/ms.exec(guide)![1])
  const records = [
    ['"a"', '{"status":"paid","items":["lamp", 2]}'],
    ['"b"', '{"status":"open","items":["desk"]}'],
    ['"c"', null],
    ['"d"', '{"status":"paid"}'],
  ]
  t.strictSame(await encoded(json, [], use(pathToFileURL(file).href, 'PaidItemsSink'), records), [
    'a ["lamp",2]',
    'd null',
  ])
})
