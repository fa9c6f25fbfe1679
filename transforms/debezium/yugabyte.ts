// YugabyteDB's connectors wrap each column as `{ value, set }`, and send null for one that has not changed.
import {
  boolean,
  BuiltSlots,
  defineConfig,
  defineTransform,
  getField,
  indexedTransform,
  isStruct,
  NULL_SLOT,
  perSchema,
  perText,
  setField,
} from '../../sdk/index.ts'
import type { Field, IndexedRecord, Schema, Struct, StructSchema } from '../../sdk/index.ts'
import { structSchema } from '../fields/structs.ts'
import { KEY, VALUE, type Side } from '../side.ts'
import { deleteHandling } from './delete-handling.ts'
import { recordStateExtractor, recordStateSettings } from './extract-new-record-state.ts'

function wrappedSchema(schema: Schema): Schema | undefined {
  const [value, set, other] = schema.type === 'struct' ? schema.fields : []
  return value?.name === 'value' && set?.name === 'set' && !other ? value.schema : undefined
}

const unwrapperOf = perSchema((row: StructSchema) => {
  const columns = row.fields.map(({ name, schema }) => ({ name, schema, inner: wrappedSchema(schema) }))
  const schemaOf = perText((_, fields: Field[]) => structSchema(fields, row), 1000)
  return (struct: Struct): [StructSchema, Struct] => {
    const [fields, unwrapped]: [Field[], Struct] = [[], {}]
    for (const { name, schema, inner } of columns) {
      const given = getField(struct, name) ?? null
      const wrapper = inner && isStruct(given) && given.set !== false ? given : undefined
      if (inner && !wrapper) continue
      fields.push({ name, schema: inner ?? schema })
      setField(unwrapped, name, wrapper ? (wrapper.value ?? null) : given)
    }
    return [schemaOf(Object.keys(unwrapped).join('\0'), fields), unwrapped]
  }
})

function columnUnwrapper(side: Side): (record: IndexedRecord) => void {
  const built = new BuiltSlots()
  return (record) => {
    const [schema, value] = [side.schemaOf(record), side.slotOf(record).value()]
    if (value === null) side.replace(record, null, NULL_SLOT)
    if (schema?.type !== 'struct' || !isStruct(value)) return
    const [unwrapped, row] = unwrapperOf(schema)(value)
    side.replace(record, unwrapped, built.of(unwrapped, row))
  }
}

export const yugabyteExtractNewRecordState = defineTransform({
  name: 'io.debezium.connector.yugabytedb.transforms.YBExtractNewRecordState',
  aliases: ['io.debezium.connector.postgresql.transforms.yugabytedb.YBExtractNewRecordState'],
  doc:
    "ExtractNewRecordState for YugabyteDB's events. It unwraps each column, and leaves out those that did not " +
    'change. It drops deletes unless a key says otherwise.',
  config: defineConfig({
    ...recordStateSettings,
    'delete.to.tombstone': boolean({ doc: 'The same as the mode delete-to-tombstone.', default: false }),
  }),
  create(config) {
    const handling = config['delete.to.tombstone']
      ? ({ deletes: 'tombstone', keepsTombstones: false } as const)
      : deleteHandling(config, true)
    const extract = recordStateExtractor(config, handling)
    const unwrappers = [KEY, VALUE].map(columnUnwrapper)
    return indexedTransform((record) => {
      if (!extract(record)) return false
      for (const unwrap of unwrappers) unwrap(record)
      return true
    })
  },
})
