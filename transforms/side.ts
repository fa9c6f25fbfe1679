import {
  defineTransform,
  indexedTransform,
  type ConfigDefinition,
  type IndexedRecord,
  type IndexedTransform,
  type Schema,
  type Slot,
  type TransformDefinition,
} from '../sdk/index.ts'
import { KAFKA_PACKAGE } from './settings.ts'

/** The key or the value of a record, whichever a transform works on. */
export interface Side {
  /** How messages name it. */
  readonly label: string
  readonly schemaOf: (record: IndexedRecord) => Schema | null
  readonly slotOf: (record: IndexedRecord) => Slot
  readonly replace: (record: IndexedRecord, schema: Schema | null, slot: Slot) => void
}

export const KEY: Side = {
  label: 'The key',
  schemaOf: (record) => record.keySchema,
  slotOf: (record) => record.key,
  replace(record, schema, slot) {
    record.keySchema = schema
    record.key = slot
  },
}

export const VALUE: Side = {
  label: 'The value',
  schemaOf: (record) => record.valueSchema,
  slotOf: (record) => record.value,
  replace(record, schema, slot) {
    record.valueSchema = schema
    record.value = slot
  },
}

/** Defines one of Kafka's transforms as `Name$Key` and `Name$Value`. */
export function defineForKeyAndValue<Config>(definition: {
  readonly name: string
  readonly doc: string
  readonly config: ConfigDefinition<Config>
  readonly create: (config: Config, side: Side) => IndexedTransform
}): TransformDefinition<Config>[] {
  return Object.entries({ Key: KEY, Value: VALUE }).map(([suffix, side]) =>
    defineTransform({
      ...definition,
      name: `${KAFKA_PACKAGE}.${definition.name}$${suffix}`,
      create: (config) => indexedTransform(definition.create(config, side)),
    }),
  )
}
