// What a change event shows of its source's table.
import { createHash } from 'node:crypto'
import { readableText, type Struct, type StructSchema, type Value } from '../../../sdk/index.ts'
import type { Options } from '../options.ts'
import type { RowSchema, SourceMoment, Upstream } from '../target.ts'
import type { Cell } from './cells.ts'
import { isWanted, readField, shardField, type Field } from './fields.ts'
import { borneOutKey, listedNames, type KeyQuestion } from './key-choice.ts'
import { sourceLabel, type Origin } from './table-name.ts'

/** Stands between a source table's name and its server's. */
export const ON_SERVER = ' of the source '

export function connectorOf(source: Struct): string {
  return typeof source.connector === 'string' ? source.connector : 'unknown'
}

export function upstreamOf(origin: Origin, { isReplica, firesTriggers }: Options): Upstream | undefined {
  if (!isReplica || origin.source === null) return undefined
  const connector = connectorOf(origin.source)
  // Their log leaves out what a foreign key's cascade did, so the target must do it again.
  const logsCascades = connector !== 'mysql' && connector !== 'mariadb'
  const { name: server } = origin.source
  const table = sourceLabel(origin) + (typeof server === 'string' ? `${ON_SERVER}${server}` : '')
  return { table, connector, wantsReplicaRole: logsCascades && !firesTriggers, firesTriggers }
}

/** Whether a field that a row lacks is one that its table lacks. Debezium's rows have every column, even with no schema. */
export function showsWholeRows(source: Struct, schema: StructSchema | null): boolean {
  return source.format === undefined && (schema !== null || source.version !== undefined)
}

export function rowSchemaOf(question: KeyQuestion, cells: readonly Cell[]): RowSchema {
  const { record, fields, plan, options } = question
  const byField = new Map(cells.map(({ name, column }) => [name, column]))
  const columns = fields.flatMap(({ name }) => byField.get(name) ?? [])
  const keyFields = record.key.isNull ? [] : borneOutKey(question)
  const key = keyFields?.map(({ name }) => byField.get(name)?.name ?? name) ?? null
  const facts = [
    fields.map(({ name }) => [
      name,
      byField.get(name)?.name,
      byField.get(name)?.declared,
      byField.get(name)?.isNotNull,
    ]),
    key,
  ]
  return {
    id: createHash('sha256').update(JSON.stringify(facts)).digest('base64url').slice(0, 16),
    columns,
    key,
    ...(listedNames(question).length > 0 && { hasChosenKey: true }),
    excluded: plan.columns.map(({ name }) => name).filter((name) => !isWanted(name, record.topic, options)),
  }
}

export function momentOf({ ts_ms: time, lsn }: Struct): SourceMoment {
  const number = (value: Value | undefined): number | null =>
    typeof value === 'bigint' || typeof value === 'number' ? Number(value) : null
  return [number(time), number(lsn)]
}

export interface Shard {
  readonly field: Field
  readonly value: Value
  /** Names it as the one source of its table. */
  readonly source: string
}

/** The shard that a record comes from, if its table's key cannot tell that shard's rows from another's. */
export function unkeyedShard(question: KeyQuestion, key: readonly Field[]): Shard | undefined {
  const { record, options } = question
  const field = shardField(record)
  const followsRecordKey = options.keyMode === 'table' || options.keyMode === 'record_key'
  if (!field || !followsRecordKey || listedNames(question).length > 0) return undefined
  if (key.length === 0 || key.some(({ name }) => name === field.name)) return undefined
  const value = readField(field, null, record)
  return { field, value, source: `shard with ${field.name} ${readableText(value, null)}` }
}

/** Whether the source may let two rows share a key until it commits. */
export function defersKeys(upstream: Pick<Upstream, 'connector'> | undefined): boolean {
  return upstream?.connector === 'postgresql' || upstream?.connector === 'oracle'
}
