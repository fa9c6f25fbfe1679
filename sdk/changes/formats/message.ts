// What the formats have in common whose messages hold the row's key themselves.
import { isDeepStrictEqual } from 'node:util'
import { BadRecordError } from '../../faults.ts'
import type { SchemaAndValue } from '../../record.ts'
import type { StructSchema } from '../../schema.ts'
import { getField, isList, setField, type Struct, type Value } from '../../value.ts'
import type { Operation, RowChange } from '../row-change.ts'
import { NO_KEY } from '../row-key.ts'

/** What the rows of one message share. */
export interface Message {
  /** In Debezium's words: `connector`, `db`, `schema` and `table`. Its `format` says that values are plain JSON. */
  readonly source: Struct
  readonly position: bigint | null
  readonly keyNames: readonly string[]
  readonly keySchema?: StructSchema | null
  readonly rowSchema?: StructSchema | null
}

export function textOf(value: Value | undefined): string | null {
  return typeof value === 'string' && value !== '' ? value : null
}

export function namesIn(list: Value | undefined): string[] {
  return isList(list) ? list.filter((name) => typeof name === 'string') : []
}

function keyOf({ keyNames, keySchema = null }: Message, row: Struct | null): SchemaAndValue {
  if (row === null || keyNames.length === 0) return NO_KEY
  const key: Struct = {}
  for (const name of keyNames) {
    const value = getField(row, name)
    if (value === undefined) {
      throw new BadRecordError(`The row lacks "${name}", a column of its key. Have the source log whole rows`)
    }
    setField(key, name, value)
  }
  return { schema: keySchema, value: key }
}

export function rowChange(
  message: Message,
  operation: Operation,
  before: Struct | null,
  after: Struct | null,
): RowChange {
  const { source, position, rowSchema = null } = message
  return {
    operation,
    server: null,
    database: textOf(source.db),
    namespace: textOf(source.schema),
    table: textOf(source.table),
    source,
    position,
    key: keyOf(message, after ?? before),
    before,
    after,
    rowSchema,
    // These sources can be set to log only the columns that changed, and a message does not say whether they are.
    isPartial: operation === 'update',
    isKeyChange: false,
    formerKey: null,
  }
}

/** An update, or the halves of one that changes the key. */
export function updateChanges(message: Message, before: Struct | null, after: Struct): RowChange[] {
  const update = rowChange(message, 'update', before, after)
  const former = before && { ...after, ...before }
  const formerKey = keyOf(message, former)
  if (former === null || isDeepStrictEqual(formerKey.value, update.key.value)) return [update]
  return [
    { ...rowChange(message, 'delete', former, null), isKeyChange: true },
    { ...update, operation: 'create', before: null, isKeyChange: true, formerKey },
  ]
}
