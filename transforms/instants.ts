import { LogicalName, type Schema, type Value } from '../sdk/index.ts'

export const MS_PER_DAY = 86_400_000n

/** Reads Connect's Date, Time or Timestamp as milliseconds since the epoch. `undefined` for any other schema. */
export function instantReader(schema: Schema): ((value: Value) => bigint) | undefined {
  if (schema.type !== 'int32' && schema.type !== 'int64') return undefined
  if (schema.name === LogicalName.date) return (days) => BigInt(days as number) * MS_PER_DAY
  if (schema.name === LogicalName.time) return (ms) => BigInt(ms as number)
  return schema.name === LogicalName.timestamp ? (ms) => ms as bigint : undefined
}
