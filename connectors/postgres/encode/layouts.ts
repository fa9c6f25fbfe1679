// Finds the layout for a record, and makes one the first time that a table and a schema meet.
import {
  BadRecordError,
  fieldsNamed,
  perText,
  unavailableSlotTest,
  WHOLE_DOCUMENT,
  type IndexedRecord,
  type PlanLookup,
  type Slot,
  type Struct,
  type StructSchema,
  type Value,
} from '../../../sdk/index.ts'
import { quote, spelling } from '../names.ts'
import type { Options } from '../options.ts'
import type { SqlType } from '../sql-type.ts'
import type { Plan, Shape } from '../target.ts'
import { columnFinder, columnName, makeCell, type Cell, type TooNarrow } from './cells.ts'
import { columnNameForValue } from './column-type.ts'
import { isWanted, keySignature, namesText, readField, rowFields, type Field } from './fields.ts'
import { chooseKey } from './key-choice.ts'
import { RowLayout, type TableTraits } from './row-layout.ts'
import { SparseRows, type Union } from './sparse-layout.ts'
import { nameTable } from './table-name.ts'
import {
  connectorOf,
  defersKeys,
  momentOf,
  rowSchemaOf,
  showsWholeRows,
  unkeyedShard,
  upstreamOf,
  type Shard,
} from './upstream.ts'

/** What tells apart the sources of tables with one name. */
type Naming = Readonly<Record<'name' | 'format' | 'db' | 'schema', string>>

interface Entry {
  readonly topic: string
  readonly source: Naming | null
  /** Absent if any key will do. */
  readonly key?: { readonly signature: unknown }
  readonly shard?: Shard
  /** Fields with neither a schema nor a column, and the kind of value that each had. */
  readonly guesses: readonly (readonly [Field, kind: string | null])[]
  readonly plan: Plan
  readonly traits: TableTraits
  readonly cells: readonly Cell[]
  readonly layout: RowLayout
}

/** By the source's table or the topic, which nearly always leaves one entry. */
type Entries = Map<string, Entry[]>

/** Records with no schema can bring new sets of fields for ever. */
const MAX_FIELD_SETS = 5000
const MAX_ENTRIES_PER_TABLE = 200

const originOf = fieldsNamed('name', 'format', 'db', 'schema', 'table')

function namingOf(source: Slot): Naming {
  const { name, format, db, schema } = originOf(source)
  return { name: name.text(), format: format.text(), db: db.text(), schema: schema.text() }
}

function isSameSource(one: Naming | null, other: Naming | null): boolean {
  if (one === null || other === null) return one === other
  return one.schema === other.schema && one.db === other.db && one.name === other.name && one.format === other.format
}

function kindOf(value: Value): string | null {
  return value === null ? null : columnNameForValue(value, true)
}

function refuseSharedColumns(cells: readonly Cell[]): void {
  const fields = new Map<string, string>()
  for (const { name, column } of cells) {
    const other = fields.get(column.name)
    if (other !== undefined) {
      throw new BadRecordError(
        `The fields ${quote(other)} and ${quote(name)} both name the column ${quote(column.name)}`,
      )
    }
    fields.set(column.name, name)
  }
}

export class Layouts {
  readonly #options: Options
  readonly #plan: PlanLookup<Shape, Plan>
  readonly #isSequenced: boolean
  readonly #isUnavailable: (slot: Slot) => boolean
  readonly #needs = new Map<string, SqlType>()
  #bySchema = new WeakMap<StructSchema, Entries>()
  readonly #byFieldNames = new Map<string, Entries>()
  #sparseOf = this.#sparseByTopic()

  constructor(options: Options, plan: PlanLookup<Shape, Plan>, isSequenced: boolean) {
    this.#options = options
    this.#isSequenced = isSequenced
    this.#plan = plan
    this.#isUnavailable = unavailableSlotTest(options.placeholder)
  }

  /**
   * @param source The `source` block, if the record is a change event.
   * @param row `null` for a tombstone.
   */
  for(record: IndexedRecord, source: Slot | null, row: Slot | null, schema: StructSchema | null): RowLayout {
    const entries = schema ? this.#entriesOfSchema(schema) : this.#entriesOfNames(row)
    const table = source ? originOf(source).table.text() : record.topic
    const naming = source && namingOf(source)
    const candidates = entries.get(table) ?? []
    for (const entry of candidates) {
      if (entry.topic === record.topic && isSameSource(entry.source, naming) && this.#fits(entry, record, row)) {
        return entry.layout
      }
    }
    const entry = { ...this.#compile(record, source && (source.value() as Struct), row, schema), source: naming }
    entries.set(table, [entry, ...candidates.slice(0, MAX_ENTRIES_PER_TABLE)])
    return entry.layout
  }

  /** The first to be offered a topic's plain rows that have no schema. */
  sparse(topic: string): SparseRows {
    return this.#sparseOf(topic)
  }

  /** Has the rows that are encoded from now on ask for a wider column. */
  widen({ column, needs }: TooNarrow): void {
    this.#needs.set(column, needs)
    this.#bySchema = new WeakMap()
    this.#byFieldNames.clear()
    this.#sparseOf = this.#sparseByTopic()
  }

  #sparseByTopic(): (topic: string) => SparseRows {
    return perText(() => new SparseRows((record, row) => this.#unite(record, row), this.#isUnavailable))
  }

  #unite(record: IndexedRecord, row: Slot): Union | undefined {
    const { plan, traits, cells, ...entry } = this.#compile(record, null, row, null)
    // A field must find the column that it would find alone, and one record's field must not get the others refused.
    const alone = columnFinder(plan, [], this.#options)
    const guessed = entry.guesses.map(([{ name }]) => name)
    const isNew = ({ name }: Cell): boolean => !alone(name)
    if (guessed.some((name) => alone(name)) || (plan.exists && !this.#options.addsColumns && cells.some(isNew)))
      return undefined
    const ofKey = { ...entry, guesses: [] }
    return { traits, cells, guessed, fits: (other) => this.#fits(ofKey, other, null) }
  }

  #entriesOfSchema(schema: StructSchema): Entries {
    let entries = this.#bySchema.get(schema)
    if (!entries) this.#bySchema.set(schema, (entries = new Map<string, Entry[]>()))
    return entries
  }

  #entriesOfNames(row: Slot | null): Entries {
    const names = row ? namesText(row.names) : ''
    let entries = this.#byFieldNames.get(names)
    if (!entries) {
      if (this.#byFieldNames.size >= MAX_FIELD_SETS) this.#byFieldNames.clear()
      this.#byFieldNames.set(names, (entries = new Map<string, Entry[]>()))
    }
    return entries
  }

  #fits(
    { key, shard, guesses }: Pick<Entry, 'key' | 'shard' | 'guesses'>,
    record: IndexedRecord,
    row: Slot | null,
  ): boolean {
    if (shard && readField(shard.field, null, record) !== shard.value) return false
    if (key && key.signature !== keySignature(record, this.#options)) return false
    return guesses.length === 0 || guesses.every(([field, kind]) => kindOf(readField(field, row, record)) === kind)
  }

  #planFor(shape: Shape, names: readonly string[]): Plan {
    const plan = this.#plan(shape)
    const columnOf = columnFinder(plan, names, this.#options)
    const lacking = names.filter((name) => !columnOf(name))
    return lacking.length === 0 ? plan : this.#plan({ ...shape, lacking })
  }

  #compile(
    record: IndexedRecord,
    source: Struct | null,
    row: Slot | null,
    schema: StructSchema | null,
  ): Omit<Entry, 'source'> {
    const options = this.#options
    const named = nameTable({ topic: record.topic, source }, options)
    const offered = row ? rowFields(row, schema, options) : []
    const wanted = offered.filter((field) => isWanted(field.name, record.topic, options))
    const plan = this.#planFor(
      named.shape,
      wanted.map((field) => field.name),
    )
    const question = { record, row, fields: offered, isChange: source !== null, plan, options }
    const key = chooseKey(question)
    const keyNames = new Set(key.fields.map((field) => spelling(field.name, options.letterCase)))
    const isKeyAgain = (field: Field): boolean =>
      key.fields.includes(field) ||
      (key.fields.some(({ read }) => read) && keyNames.has(spelling(field.name, options.letterCase)))
    const fields = [...key.fields, ...wanted.filter((field) => !isKeyAgain(field))]
    const columnOf = columnFinder(
      plan,
      fields.map((field) => field.name),
      options,
    )
    const requests = fields.map((field, index) => ({
      table: { ...plan.table, root: plan.root ?? null },
      field,
      isKey: index < key.fields.length,
      planned: columnOf(field.name),
      sample: readField(field, row, record),
      needs: this.#needs,
    }))
    const guessed = requests.filter(({ field, planned }) => !field.schema && !planned)
    // With no schema, the values of other formats than Debezium's are plain JSON.
    const connector = source && (source.format === undefined || schema) ? connectorOf(source) : null
    // A null says nothing about the column that it would need, and needs none.
    const nulls = guessed.filter(({ isKey, sample }) => !isKey && sample === null)
    const cells = requests
      .filter((request) => request.isKey || !request.planned?.isGenerated)
      .filter((request) => !nulls.includes(request))
      .map((request) => makeCell(request, connector, options))
    refuseSharedColumns(cells)
    const primaryKey = plan.exists
      ? plan.primaryKey
      : cells.filter((cell) => cell.isKey).map((cell) => cell.column.name)
    const upstream = upstreamOf({ topic: record.topic, source }, options)
    const rowSchema = source && options.followsDrift && showsWholeRows(source, schema) && rowSchemaOf(question, cells)
    const shard = named.source === null ? unkeyedShard(question, key.fields) : undefined
    const traits = {
      table: plan.table,
      primaryKey: options.keyMode === 'table' ? primaryKey : null,
      source: shard?.source ?? (row ? named.source : null),
      ...(nulls.length > 0 && { nulls: nulls.map((request) => columnName(request, connector, options)) }),
      ...(options.dropsColumns && source && schema && { allColumns: cells.map((cell) => cell.column.name) }),
      ...((source?.format === 'mongodb' || schema?.parameters?.[WHOLE_DOCUMENT]) && { isDocument: true as const }),
      ...(upstream && { upstream }),
      ...(rowSchema && { schema: this.#isSequenced ? rowSchema : { ...rowSchema, at: momentOf(source) } }),
    }
    const facts = {
      hasParents: plan.hasParents && !(upstream?.wantsReplicaRole && plan.takesReplicaRole),
      hasDeferrableKey: plan.hasDeferrableKey ?? false,
      sourceMayDefer: options.insertMode !== 'insert' && defersKeys(upstream),
    }
    const dependsOnKey = key.dependsOnKey || (rowSchema && schema !== null)
    return {
      topic: record.topic,
      ...(dependsOnKey && { key: { signature: keySignature(record, options) } }),
      ...(shard && { shard }),
      guesses: guessed.map(({ field, sample }) => [field, kindOf(sample)]),
      plan,
      traits,
      cells,
      layout: new RowLayout(traits, facts, cells, this.#isUnavailable),
    }
  }
}
