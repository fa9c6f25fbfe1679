import t from 'tap'
import { digestOfChange } from '../../../runtime/transactions/marks/digest.ts'
import { NULL_SLOT } from '../../../sdk/index.ts'
import { avroWriter } from '../../integration/registry-stub.ts'
import { avroIndexer } from './avro.ts'
import { checkStreams } from './slots.ts'
import { STREAMS } from './streams.ts'

for (const [format, make] of Object.entries(STREAMS)) {
  t.test(`${format} is indexed as another library reads it, with digests that no earlier record changes`, async (t) => {
    const { read, refused, indexed } = await checkStreams(make, 80, 0.2)
    t.ok(read > 1200 && refused > 200, `${read} were read, and ${refused} refused`)
    t.ok(indexed > 0.9 * read, `${indexed} were indexed, and not built`)
  })
}

t.test("an Avro row's digest goes by its values, and not by which of its columns may be null", async (t) => {
  const digestOf = (types, row) => {
    const schema = { type: 'record', name: 'Row', fields: types.map((type, at) => ({ name: 'ab'[at], type })) }
    const bytes = avroWriter(schema)(row)
    return digestOfChange('t', 'c', null, NULL_SLOT, avroIndexer(schema)(bytes, 0, bytes.length))
  }
  const [nullFirst, nullLast] = [(type) => ['null', type], (type) => [type, 'null']]
  const schemas = [(type) => type, nullFirst, nullLast].map((wrap) => ['int', 'string'].map(wrap))
  t.equal(new Set(schemas.map((types) => digestOf(types, { a: 1, b: 'x' }))).size, 1)
  const texts = ['string', 'string'].map(nullFirst)
  const rows = [null, '', 'x', 'xx'].flatMap((a) => [null, '', 'x', 'xx'].map((b) => ({ a, b })))
  t.equal(new Set(rows.map((row) => digestOf(texts, row))).size, rows.length)
})
