// Compares a source table's row schema with the one before it. What has one meaning is followed. The rest is put to the
// operator, with the SQL for each reading, and is taken as answered once the table has been changed to fit.
import { valuesOf } from '../copy-text.ts'
import { columnOf, type Column, type Table } from '../database/catalog.ts'
import { alterSql, alterType, type Cure } from '../hints.ts'
import { isMark } from '../history/names.ts'
import { quote } from '../names.ts'
import type { Options } from '../options.ts'
import { isSameType, keepsValues, typeText } from '../sql-type.ts'
import { sourceColumns, type RowSchema, type RowTarget, type TargetColumn } from '../target.ts'
import { addition, loosening, missingColumns } from '../write/ddl.ts'
import type { ColumnId, StoredField, StoredSchema } from './table-states.ts'

const MAX_EARLIER = 50

/** The types that Debezium's Postgres connector sends by default, by themselves and in arrays. It leaves out the rest. */
const SENT_IN_ARRAYS =
  `bool int2 int4 int8 oid float4 float8 numeric text varchar bpchar bytea date time timetz timestamp
  timestamptz json jsonb uuid inet cidr macaddr macaddr8 int4range int8range numrange tsrange tstzrange daterange ltree
  citext hstore geometry geography`.split(/\s+/)
const SENT_ALONE = 'money char name interval bit varbit xml point tsvector vector halfvec sparsevec'.split(' ')

export interface Question {
  /** Completes a sentence that starts with the table's name. */
  readonly finding: string
  readonly advice?: string
  readonly cures: readonly Cure[]
  /** Unless this is set, it concerns only the rows that are there, and an empty table need not ask. */
  readonly isAboutNewRows?: true
  /** Set if a record that brings a row may settle it, so that one which brings none need not ask. */
  readonly mayBeAnsweredByRow?: boolean
  /** Set if a change of the source's or the sink's settings would look the same. */
  readonly mayBeSettings?: true
}

export interface Situation {
  readonly target: RowTarget
  readonly schema: RowSchema
  /** The first row that has the schema. */
  readonly data: string
  readonly table: Table
  readonly stored: StoredSchema | undefined
  /** Whether the sink created the table. */
  readonly isCreated: boolean
  readonly options: Options
}

const fieldOf = (column: TargetColumn): string => column.field ?? column.name
const listed = (columns: readonly { name: string }[]): string => columns.map(({ name }) => quote(name)).join(', ')
const dropping = ({ name }: { name: string }): string => `DROP COLUMN ${quote(name)}`

function isSent({ type, enum: labels }: Column): boolean {
  return Boolean(labels) || SENT_IN_ARRAYS.includes(type.name) || (!type.isArray && SENT_ALONE.includes(type.name))
}

function haveSameItems(one: readonly string[], other: readonly string[]): boolean {
  return one.length === other.length && one.every((item) => other.includes(item))
}

/** Whether the source had a schema before the stored one. Their moments tell if they agree, and else the order of arrival. */
export function precedes({ id, at }: RowSchema, stored: StoredSchema): boolean {
  const signs = (stored.isStreamed && at ? at : []).map((own, part) => {
    const other = stored.at?.[part] ?? null
    return own === null || other === null ? 0 : Math.sign(own - other)
  })
  return signs.includes(-1) === signs.includes(1) ? stored.earlier.includes(id) : signs.includes(-1)
}

export class Drift {
  readonly #situation: Situation
  readonly #table: Table
  readonly #columns: readonly TargetColumn[]
  readonly #earlier: ReadonlyMap<string, StoredField>
  /** The table's columns that the schema has no field for, and that the config does not leave out. */
  readonly #unfed: readonly Column[]
  readonly #added: readonly TargetColumn[]
  /** The columns of the fields that are gone. With no schema to go by, every column that needs a value. */
  readonly #vanished: readonly Column[]

  constructor(situation: Situation) {
    const { table, schema, stored, target } = (this.#situation = situation)
    const columns = (this.#columns = sourceColumns(target))
    const isFed = (name: string): boolean =>
      columns.some((column) => column.name === name) || schema.excluded.includes(name) || !!target.nulls?.includes(name)
    this.#table = table
    this.#earlier = new Map(stored?.fields.map((field) => [field.field, field]))
    this.#unfed = table.columns.filter((it) => !it.isGenerated && !isFed(it.name) && !isMark(it, situation.options))
    this.#added = stored
      ? columns.filter((column) => !this.#earlier.has(fieldOf(column)))
      : missingColumns(columns, table)
    this.#vanished = this.#unfed.filter((column) => (stored ? this.#storedAs(column) : !column.hasDefault))
  }

  questions(): Question[] {
    return [
      this.renamed(),
      this.#rekeyed(),
      this.#unsent(),
      this.#returned(),
      this.#lost(),
      this.#moved(),
      ...this.#columns.map((column) => this.#retyped(column)),
      this.#maybeGenerated(),
      this.#unfilled(),
    ].filter((question) => question !== undefined)
  }

  /** What makes the table fit, as clauses of an ALTER TABLE. */
  changes(): string[] {
    const { options, stored } = this.#situation
    if (!options.addsColumns) return []
    const blanks = this.blanks()
    // With no history, a trigger of the table's own may be what fills a column.
    const mayBeFilled =
      stored !== undefined || (options.firesTriggers ? this.#table.runsCode : this.#table.runsCodeAsReplica)
    const loosened = this.#unfed.filter(
      ({ name, isNotNull, hasDefault }) =>
        isNotNull && !this.#table.primaryKey.includes(name) && (blanks.includes(name) || !(hasDefault || mayBeFilled)),
    )
    const nullable = this.#columns.flatMap(({ name, declared, isNotNull }) => {
      const column = columnOf(this.#table, name)
      const wasNotNull = this.#earlier.get(name)?.isNotNull
      return declared && !isNotNull && wasNotNull && column?.isNotNull && !this.#table.primaryKey.includes(name)
        ? [column]
        : []
    })
    return [
      ...missingColumns(this.#columns, this.#table).map((column) => this.#addition(column)),
      ...[...loosened, ...nullable].map(loosening),
    ]
  }

  /** The columns that the source has stopped sending. A row that is written shows no old value in them. */
  blanks(): string[] {
    return this.#dropped().map(({ name }) => name)
  }

  /** The columns in which the source allowed nulls before, and no longer does. */
  tightened(): TargetColumn[] {
    return this.#columns.filter((column) => {
      const earlier = this.#earlier.get(fieldOf(column))
      return column.isNotNull && earlier?.declared && !earlier.isNotNull
    })
  }

  /** What is to be remembered, once the table fits. */
  stored(table: Table): StoredSchema {
    const { schema, stored } = this.#situation
    const fields = this.#columns.flatMap((given): StoredField[] => {
      const column = columnOf(table, given.name)
      const [field, { declared, isNotNull = false }] = [fieldOf(given), given]
      const isStreamed = this.#isStreamed || (this.#earlier.get(field)?.isStreamed ?? false)
      return column
        ? [{ field, name: column.name, number: column.number, declared, type: column.type, isNotNull, isStreamed }]
        : []
    })
    const earlier = stored && stored.id !== schema.id ? [stored.id, ...stored.earlier] : (stored?.earlier ?? [])
    return {
      id: schema.id,
      fields,
      key: schema.key ?? stored?.key ?? null,
      isStreamed: this.#isStreamed,
      dropped: this.#dropped(),
      unfed: this.#unfed.map(({ name, number }) => ({ name, number })),
      earlier: [...new Set(earlier)].slice(0, MAX_EARLIER),
      ...(schema.at && { at: schema.at }),
    }
  }

  get #isStreamed(): boolean {
    return this.#situation.target.action !== 'read'
  }

  #storedAs({ name }: Column): StoredField | undefined {
    return this.#situation.stored?.fields.find((field) => field.name === name)
  }

  /** Whether the table still has that very column. */
  #has({ name, number }: ColumnId): boolean {
    return columnOf(this.#table, name)?.number === number
  }

  #dropped(): StoredField[] {
    const { stored } = this.#situation
    const all = [...(stored?.dropped.filter((field) => this.#has(field)) ?? []), ...(stored?.fields ?? [])]
    return all.filter(({ name }) => this.#unfed.some((column) => column.name === name))
  }

  /** A default that may stand in for a function is a value if a row holds it: no function gives the epoch, or a nil uuid. */
  #isDefaultKnown({ name, default: given }: TargetColumn): boolean {
    const { target, data } = this.#situation
    const index = target.columns.findIndex((column) => column.name === name)
    return given !== undefined && (!given.mayStandIn || valuesOf(data)[index] === given.text)
  }

  #addition(column: TargetColumn): string {
    return addition(column, this.#isDefaultKnown(column))
  }

  renamed(): Question | undefined {
    const unfed = this.#situation.stored?.unfed ?? []
    const isOld = ({ name }: TargetColumn): boolean => unfed.some((id) => id.name === name && this.#has(id))
    const open = this.#added.filter((column) => !columnOf(this.#table, column.name) || isOld(column))
    if (open.length === 0 || this.#vanished.length === 0) return undefined
    const clearing = open.filter(isOld).map(dropping)
    const renames = open.flatMap(({ name }) =>
      this.#vanished.map((old): Cure => {
        const rename = alterSql(this.#table, `RENAME COLUMN ${quote(old.name)} TO ${quote(name)}`)
        const sql = columnOf(this.#table, name) ? `${alterSql(this.#table, dropping({ name }))}; ${rename}` : rename
        return [`If ${quote(old.name)} was renamed to ${quote(name)}`, sql]
      }),
    )
    const replacement = [
      ...this.#unstreamed().map(dropping),
      ...clearing,
      ...open.map((column) => this.#addition(column)),
    ]
    return {
      finding: `gets ${listed(open)} from its source, and no longer ${listed(this.#vanished)}. That may be a rename`,
      cures: [...renames, [`If ${listed(open)} is new`, alterSql(this.#table, ...replacement)]],
    }
  }

  /** For a schema from before the stored one. Rows of both find a column that has its earlier name. */
  renamedSince(): Question | undefined {
    const added = missingColumns(this.#columns, this.#table)
    if (added.length === 0 || this.#vanished.length === 0) return undefined
    const renames = added.flatMap(({ name }) =>
      this.#vanished.map((now): Cure => {
        const back = alterSql(this.#table, `RENAME COLUMN ${quote(now.name)} TO ${quote(name)}`)
        return [`If ${quote(name)} was renamed to ${quote(now.name)}, undo that until the late rows have passed`, back]
      }),
    )
    const additions = alterSql(this.#table, ...added.map((column) => addition(column, false)))
    return {
      finding: `gets a late row from before a schema change, with ${listed(added)} and without ${listed(this.#vanished)}`,
      cures: [...renames, [`If ${listed(added)} was dropped`, additions]],
    }
  }

  /** A key that is the source's earlier one, or a part of its present one, would make one row of two. */
  #rekeyed(): Question | undefined {
    const { schema, stored } = this.#situation
    const { primaryKey, primaryKeyName } = this.#table
    const { key } = schema
    if (key === null || schema.hasChosenKey || primaryKey.length === 0 || haveSameItems(primaryKey, key))
      return undefined
    if (!haveSameItems(primaryKey, stored?.key ?? []) && !primaryKey.every((name) => key.includes(name)))
      return undefined
    const names = key.map(quote).join(', ')
    const changes = [
      ...missingColumns(this.#columns, this.#table)
        .filter(({ name }) => key.includes(name))
        .map((column) => this.#addition(column)),
      `DROP CONSTRAINT ${quote(primaryKeyName ?? `${this.#table.name}_pkey`)}`,
      ...(key.length > 0 ? [`ADD PRIMARY KEY (${names})`] : []),
    ]
    return {
      finding: `has the primary key (${primaryKey.map(quote).join(', ')}), but its source's is ${key.length > 0 ? `(${names})` : 'gone'}`,
      advice: "If the table's own key does tell the rows apart, name its columns in primary.key.fields instead.",
      cures: [["To take the source's key", alterSql(this.#table, ...changes)]],
      isAboutNewRows: true,
    }
  }

  #unsent(): Question | undefined {
    if (this.#situation.target.upstream?.connector !== 'postgresql') return undefined
    const wasSent = this.#dropped().map(({ name }) => name)
    const unsent = this.#unfed.filter((column) => !isSent(column) && !wasSent.includes(column.name))
    if (unsent.length === 0) return undefined
    return {
      finding: `never gets a value for ${listed(unsent)}, since Debezium leaves out columns of such a type`,
      advice:
        'Set include.unknown.datatypes=true on the source and take a new snapshot, or name it in field.exclude.list.',
      cures: [['If the source has no such column', alterSql(this.#table, ...unsent.map(dropping))]],
      isAboutNewRows: true,
    }
  }

  #returned(): Question | undefined {
    const dropped = this.#situation.stored?.dropped ?? []
    const stale = dropped.filter(
      (field) =>
        this.#has(field) &&
        (field.isStreamed || this.#isStreamed) &&
        this.#added.some(({ name }) => name === field.name),
    )
    if (stale.length === 0) return undefined
    const anew = this.#added.filter(({ name }) => stale.some((field) => field.name === name))
    const declared = anew.map((column) => this.#addition({ ...column, type: column.declared ?? column.type }))
    return {
      finding: `gets ${listed(stale)} from its source again, and still holds the values from before that was dropped`,
      cures: [['To start it afresh', alterSql(this.#table, ...stale.map(dropping), ...declared)]],
      mayBeSettings: true,
    }
  }

  #lost(): Question | undefined {
    const lost = missingColumns(this.#columns, this.#table).filter((column) => this.#earlier.has(fieldOf(column)))
    if (lost.length === 0) return undefined
    return {
      finding: `has lost the column ${listed(lost)}, which its source still has`,
      advice: 'Add it again and fill it, as with a new snapshot, or name it in field.exclude.list.',
      cures: [['To add it', alterSql(this.#table, ...lost.map((column) => addition(column, false)))]],
    }
  }

  /** Postgres adds a column at the end, so one that turns up elsewhere has taken over another's name or values. */
  #moved(): Question | undefined {
    const { stored, target } = this.#situation
    if (!stored || target.upstream?.connector !== 'postgresql' || !this.#isStreamed || !stored.isStreamed)
      return undefined
    if (stored.fields.some((field) => !this.#has(field)) || stored.unfed.some((id) => !this.#has(id))) return undefined
    const places = this.#columns.map((column) => stored.fields.findIndex(({ field }) => field === fieldOf(column)))
    const isAnswered = (index: number): boolean =>
      places[index] === -1 && !!columnOf(this.#table, this.#columns[index]?.name ?? '')
    const index = places.findIndex((place, at) => {
      const before = places[at - 1]
      return before !== undefined && place >= 0 && (before === -1 || before > place) && !isAnswered(at - 1)
    })
    const [other, column] = [this.#columns[index - 1], this.#columns[index]]
    if (!other || !column) return undefined
    const fresh = this.#addition({ ...column, type: column.declared ?? column.type })
    const rename = alterSql(this.#table, `RENAME COLUMN ${quote(column.name)} TO ${quote(other.name)}`)
    return {
      finding: `gets ${quote(column.name)} after ${quote(other.name)} now, so it is no longer the column that it was`,
      advice: 'Make the same change to the table.',
      cures: columnOf(this.#table, other.name)
        ? [['If it was dropped and added again', alterSql(this.#table, dropping(column), fresh)]]
        : [['If it was renamed, and a new one took its name', `${rename}; ${alterSql(this.#table, fresh)}`]],
      mayBeSettings: true,
    }
  }

  #unfilled(): Question | undefined {
    const { target, options } = this.#situation
    // A snapshot brings the values itself.
    if (target.snapshot && options.snapshotScope !== 'partial') return undefined
    const unknown = missingColumns(this.#added, this.#table).filter(
      (column) => (column.default ?? column.isNotNull ?? column.hidesDefault) && !this.#isDefaultKnown(column),
    )
    if (unknown.length === 0) return undefined
    const added = (fills: boolean): string => alterSql(this.#table, ...unknown.map((column) => addition(column, fills)))
    if (unknown.every((column) => !column.default && !column.isNotNull)) {
      return {
        finding: `gets the new column ${listed(unknown)}, of a type whose default Debezium never sends`,
        advice: 'If it has a default at the source, add it with that DEFAULT, so that the earlier rows get it too.',
        cures: [['If it has none', added(false)]],
      }
    }
    return {
      finding: `gets the new column ${listed(unknown)}, and no event says what its earlier rows hold there`,
      advice: 'Debezium sends a default that is a function, such as now() or nextval(), as a zero.',
      cures: [
        ...(unknown.every((column) => column.default)
          ? [['If the default is this constant', added(true)] as const]
          : []),
        ['Otherwise add it, and fill those rows yourself or by a new snapshot', added(false)],
      ],
      mayBeAnsweredByRow: unknown.every((column) => column.default),
    }
  }

  /** A table that was made beforehand would have such a column as a generated one, so there it was dropped. */
  #unstreamed(): Column[] {
    const { isCreated, options } = this.#situation
    if (!isCreated || options.dropsColumns || !this.#isStreamed) return []
    return this.#vanished.filter((column) => this.#storedAs(column)?.isStreamed === false)
  }

  #maybeGenerated(): Question | undefined {
    const columns = this.#unstreamed()
    if (columns.length === 0) return undefined
    return {
      finding: `got ${listed(columns)} in the snapshot, but not in the changes. That is so for a generated column, whose values would go stale`,
      advice: "If it is generated, drop it and add it again with the source's GENERATED ALWAYS AS clause.",
      cures: [['If it was dropped at the source', alterSql(this.#table, ...columns.map(dropping))]],
      isAboutNewRows: true,
    }
  }

  #retyped(given: TargetColumn): Question | undefined {
    const { declared } = given
    const [earlier, column] = [this.#earlier.get(fieldOf(given)), columnOf(this.#table, given.name)]
    if (!declared || !earlier?.declared || !column || isSameType(earlier.declared, declared)) return undefined
    if (keepsValues(earlier.declared, declared) || !isSameType(column.type, earlier.type)) return undefined
    if (isSameType(column.type, declared)) return undefined
    return {
      finding: `gets ${quote(column.name)} as ${typeText(declared)} now, and got it as ${typeText(earlier.declared)}. The source has converted its rows, and sent no event for them`,
      advice: "Convert the table's rows in the same way, with the source's USING clause if it had one.",
      cures: [['For a plain conversion', alterType(this.#table, column.name, declared)]],
      isAboutNewRows: true,
      mayBeSettings: true,
    }
  }
}
