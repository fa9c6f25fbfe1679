import {
  defineTransform,
  type ConfigDefinition,
  type Schema,
  type SinkRecord,
  type Transform,
  type TransformDefinition,
  type Value,
} from '../sdk/index.ts'
import { KAFKA_PACKAGE } from './settings.ts'

/** The key or the value of a record, whichever a transform works on. */
export interface Side {
  /** How messages name it. */
  readonly label: string
  readonly schemaOf: (record: SinkRecord) => Schema | null
  readonly valueOf: (record: SinkRecord) => Value
  readonly replace: (record: SinkRecord, schema: Schema | null, value: Value) => SinkRecord
}

export const KEY: Side = {
  label: 'The key',
  schemaOf: (record) => record.keySchema,
  valueOf: (record) => record.key,
  replace: (record, keySchema, key) => ({ ...record, keySchema, key }),
}

export const VALUE: Side = {
  label: 'The value',
  schemaOf: (record) => record.valueSchema,
  valueOf: (record) => record.value,
  replace: (record, valueSchema, value) => ({ ...record, valueSchema, value }),
}

/** Defines one of Kafka's transforms as `Name$Key` and `Name$Value`. */
export function defineForKeyAndValue<Config>(definition: {
  readonly name: string
  readonly doc: string
  readonly config: ConfigDefinition<Config>
  readonly create: (config: Config, side: Side) => Transform
}): TransformDefinition<Config>[] {
  return Object.entries({ Key: KEY, Value: VALUE }).map(([suffix, side]) =>
    defineTransform({
      ...definition,
      name: `${KAFKA_PACKAGE}.${definition.name}$${suffix}`,
      create: (config) => definition.create(config, side),
    }),
  )
}
