// Which of a record's fields tell its row from the others.
import { BadRecordError, FatalError, readableText, type IndexedRecord, type Slot } from '../../../sdk/index.ts'
import { clip, quoteTable } from '../names.ts'
import type { Options } from '../options.ts'
import type { Plan } from '../target.ts'
import { bareKeyField, coordinateFields, headerFields, keyFields, readField, shardField, type Field } from './fields.ts'

export interface KeyQuestion {
  readonly record: IndexedRecord
  /** `null` for a tombstone. */
  readonly row: Slot | null
  readonly fields: readonly Field[]
  readonly isChange: boolean
  readonly plan: Plan
  readonly options: Options
}

export interface KeyChoice {
  readonly fields: readonly Field[]
  /** Whether a record with another kind of key could get another answer. */
  readonly dependsOnKey: boolean
}

function find(fields: readonly Field[], name: string): Field | undefined {
  const folded = name.toLowerCase()
  return (
    fields.find((field) => field.name === name) ?? fields.find((field) => clip(field.name).toLowerCase() === folded)
  )
}

function findAll(fields: readonly Field[], names: readonly string[]): Field[] | undefined {
  const found = names.flatMap((name) => find(fields, name) ?? [])
  return names.length > 0 && found.length === names.length ? found : undefined
}

function requireAll(fields: readonly Field[], names: readonly string[], place: string): readonly Field[] {
  const found = names.length === 0 ? fields : findAll(fields, names)
  if (found && found.length > 0) return found
  const wanted = names.length === 0 ? 'field' : `field ${names.filter((name) => !find(fields, name)).join(', ')}`
  throw new BadRecordError(`The primary key comes from the record's ${place}, which has no ${wanted}`)
}

/** The entries for this table if there are any, else those for every table. */
export function listedNames({ options, plan }: KeyQuestion): readonly string[] {
  const prefix = `${plan.table.name.toLowerCase()}:`
  const own = options.keyFields.filter((entry) => entry.toLowerCase().startsWith(prefix))
  return own.length > 0
    ? own.map((entry) => entry.slice(prefix.length))
    : options.keyFields.filter((entry) => !entry.includes(':'))
}

/** A change event may be keyed by something else, such as its transaction: the row must bear its key out. */
export function borneOutKey({ record, row, fields }: KeyQuestion): Field[] | undefined {
  const offered = keyFields(record)
  const inRow = findAll(
    fields,
    offered.map((field) => field.name),
  )
  const text = (field: Field): string => readableText(readField(field, row, record), field.schema)
  return inRow?.map(text).join() === offered.map(text).join() ? inRow : undefined
}

function fromRowOrKey(question: KeyQuestion, names: readonly string[]): Field[] | undefined {
  const { record, row, fields, isChange, plan } = question
  if (isChange) return undefined
  const [only] = names
  // A bare key may be there only to choose a partition, so it does not displace a value that the table would supply.
  const isSupplied = row !== null && plan.columns.some((column) => column.name === only && column.hasDefault)
  const bare = only !== undefined && names.length === 1 && !isSupplied ? bareKeyField(record, only) : undefined
  return findAll([...fields, ...(bare ? [bare] : keyFields(record))], names)
}

function byTable(question: KeyQuestion): KeyChoice {
  const { record, row, fields, isChange, plan } = question
  // Such a key cannot be written, and is not always sent. A mirror's source sends the whole row instead.
  const isGenerated = plan.columns.some((column) => column.isGenerated && plan.primaryKey.includes(column.name))
  if (isGenerated && question.options.mirror) return { fields: [], dependsOnKey: false }
  const primary = findAll(fields, plan.primaryKey)
  if (primary) return { fields: primary, dependsOnKey: false }
  const shard = shardField(record)
  const sharded = shard && findAll([...fields, shard], plan.primaryKey)
  if (sharded) return { fields: sharded, dependsOnKey: true }
  const listed = listedNames(question)
  const chosen =
    fromRowOrKey(question, plan.primaryKey) ??
    findAll(fields, listed) ??
    fromRowOrKey(question, listed) ??
    (isChange ? borneOutKey(question) : plan.exists ? undefined : keyFields(record))
  if (chosen) return { fields: chosen, dependsOnKey: true }
  const table = quoteTable(plan.table)
  if (isChange && !record.key.isNull && plan.primaryKey.length === 0 && !plan.exists) {
    throw new FatalError(
      `The key of ${table} is unknown: the table does not exist, and the record's key is not the row's`,
      {
        hint: 'Create the table with its primary key, or set primary.key.fields.',
      },
    )
  }
  if (!record.key.isNull && row === null && plan.primaryKey.length > 0) {
    throw new BadRecordError(`The tombstone's key lacks the primary key of ${table}: ${plan.primaryKey.join(', ')}`)
  }
  if (row !== null && listed.length > 0 && plan.primaryKey.length === 0 && !isChange)
    requireAll(fields, listed, 'value')
  return { fields: [], dependsOnKey: true }
}

function byRecordKey({ record }: KeyQuestion, names: readonly string[]): readonly Field[] {
  const bare = bareKeyField(record, names[0] ?? '')
  if (!bare) return requireAll(keyFields(record), names, 'key')
  if (names.length === 1) return [bare]
  throw new BadRecordError(
    "The record's key is one bare value, so the primary key's fields must name exactly one column",
  )
}

function byMode(question: KeyQuestion): KeyChoice {
  const { record, row, fields, options } = question
  const names = listedNames(question)
  switch (options.keyMode) {
    case 'table':
      return byTable(question)
    case 'none':
      return { fields: [], dependsOnKey: false }
    case 'kafka':
      return { fields: coordinateFields(names), dependsOnKey: false }
    case 'record_key':
      return { fields: row === null && record.key.isNull ? [] : byRecordKey(question, names), dependsOnKey: true }
    case 'record_value':
      if (row !== null) return { fields: requireAll(fields, names, 'value'), dependsOnKey: false }
      // A tombstone has no value, so only its key can say which row is gone.
      return { fields: record.key.isNull ? [] : byRecordKey(question, names), dependsOnKey: true }
    case 'record_header':
      return { fields: requireAll(headerFields(record), names, 'headers'), dependsOnKey: true }
  }
}

/**
 * Where a router has merged shards into one table, its field belongs to the key: in a table that has a column for it,
 * and in one that is yet to be created under a name that does not tell the shards apart.
 */
export function chooseKey(question: KeyQuestion): KeyChoice {
  const { record, plan, options } = question
  const choice = byMode(question)
  const shard = shardField(record)
  const followsRecordKey = options.keyMode === 'table' || options.keyMode === 'record_key'
  if (!shard || !followsRecordKey || choice.fields.length === 0 || listedNames(question).length > 0) return choice
  const belongs = plan.exists
    ? plan.primaryKey.some((name) => find([shard], name))
    : options.tableNameFormat !== null && !options.tableNameFormat.includes('${source.table}')
  return belongs && !find(choice.fields, shard.name)
    ? { fields: [...choice.fields, shard], dependsOnKey: true }
    : choice
}
