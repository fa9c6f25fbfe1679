// What a Postgres source and its copy say.
import { fullName } from '../../connectors/postgres/ddl/description.ts'
import { quote, quoteTable } from '../../connectors/postgres/names.ts'
import type { SqlType } from '../../connectors/postgres/sql-type.ts'
import type { RawConfig } from '../../sdk/index.ts'
import { counterpart, isUnchecked, lackedDefinitions } from '../setup/copy-script.ts'
import type { Survey, SurveyedTable } from '../setup/survey.ts'
import { settingOf } from './configs.ts'
import { error, someOf, warning, type Finding } from './finding.ts'

export function serverFindings({ walLevel, version, tables }: Survey): Finding[] {
  const virtual = tables
    .filter(
      ({ whyFullIdentity, columns }) => whyFullIdentity !== null && columns.some((it) => it.generated === 'VIRTUAL'),
    )
    .map(fullName)
  return [
    ...error(
      walLevel !== 'logical',
      `The source has wal_level=${walLevel}.`,
      'Run ALTER SYSTEM SET wal_level = logical, and restart it.',
    ),
    ...error(version < 140_000, 'The source is older than Postgres 14.', 'Upgrade it.'),
    ...error(
      virtual.length > 0,
      `Postgres would refuse to update ${someOf(virtual)}, which would have both REPLICA IDENTITY FULL and a virtual column.`,
      'Drop that column, add it as STORED, or leave the table out.',
    ),
  ]
}

/** How the copy's tables stand to the source's. */
export function columnFindings(
  source: Survey,
  copyOf: (table: SurveyedTable) => SurveyedTable | undefined,
  isMirror: boolean,
): Finding[] {
  return source.tables.flatMap((table) => {
    const copied = copyOf(table)
    if (!copied) return []
    const alter = `ALTER TABLE ${quoteTable(copied)}`
    const keyOf = ({ primaryKey }: SurveyedTable): string => primaryKey?.columns.map(quote).toSorted().join(', ') ?? ''
    return [
      ...table.columns.flatMap(({ name, type, generated }) => {
        const other = copied.columns.find((column) => column.name === name)
        const label = `${fullName(copied)}.${name}`
        if (!other) return error(!generated, `The copy has no column ${label}.`, `${alter} ADD ${quote(name)} ${type};`)
        return warning(
          other.type !== type,
          `${label} is ${other.type} on the copy, and ${type} at the source.`,
          `${alter} ALTER ${quote(name)} TYPE ${type};`,
        )
      }),
      // A mirror finds rows by the copy's key alone.
      ...(isMirror && table.primaryKey ? error : warning)(
        keyOf(copied) !== keyOf(table),
        `${fullName(copied)} has another primary key on the copy.`,
        `Give it the source's: ${keyOf(table) || 'none'}.`,
      ),
    ]
  })
}

/** The names of the columns whose types pass the test. */
function columnsOfType(tables: readonly SurveyedTable[], test: (type: SqlType) => boolean): string[] {
  return tables.flatMap((table) =>
    table.columns
      .filter(({ base, generated }) => !generated && test(base))
      .map(({ name }) => `${fullName(table)}.${name}`),
  )
}

/** Debezium leaves a column of such a type out of its events. */
const isNeverSent = ({ name, isArray }: SqlType): boolean =>
  isArray && ['money', 'name', 'interval', 'varbit', 'xml', 'point', 'refcursor'].includes(name)

/** The values that Debezium changes on their way. A mirror has it send the text of most. */
export function lossFindings({ tables }: Survey, source: RawConfig | undefined, sink: RawConfig): Finding[] {
  const isMirror = settingOf(sink, 'mirror.prefix') !== ''
  const times = columnsOfType(tables, ({ name, isArray }) => name === 'timetz' && !(isArray && isMirror))
  const level = settingOf(sink, 'inexact.value.handling') === 'coerce' ? warning : error
  const offsets = level(
    times.length > 0 && source !== undefined && settingOf(source, 'time.precision.mode') !== 'structured',
    `Debezium drops the offset of a timetz, such as ${someOf(times)}.`,
    'Set time.precision.mode=structured on the source.',
  )
  if (isMirror) {
    const confused = tables.flatMap((table) => table.namesakes.map((name) => `${fullName(table)}.${name}`))
    const cure = 'Rename one of the two types.'
    return [
      ...offsets,
      ...level(confused.length > 0, `Debezium may take the type of ${someOf(confused)} for another of its name.`, cure),
    ]
  }
  const bits = columnsOfType(tables, ({ name, isArray }) => name === 'varbit' && !isArray)
  const unsent = columnsOfType(tables, isNeverSent)
  const arrays = columnsOfType(tables, (type) => type.isArray && !isNeverSent(type))
  const cure = 'Make the pipeline with penstock setup, which has Debezium send the text of such values.'
  return [
    ...offsets,
    ...error(unsent.length > 0, `Debezium never sends ${someOf(unsent)}, as it lacks their type of array.`, cure),
    ...level(bits.length > 0, `Debezium drops the leading zeros of a varbit, such as ${someOf(bits)}.`, cure),
    ...warning(
      arrays.length > 0,
      `Debezium loses an array's lower bound, and its items if it has several dimensions, which ${someOf(arrays)} could have.`,
      cure,
    ),
  ]
}

/** What does not matter to the rows, but does once the copy takes the source's place. */
export function lackedObjects(source: Survey, copy: Survey): Finding[] {
  const lacked = [
    ...source.tables.flatMap((table) =>
      (counterpart(copy.tables, table) ? lackedDefinitions(table, source, copy) : []).map((it) => ({
        ...it,
        owner: table,
      })),
    ),
    ...source.types.flatMap((type) =>
      type.definitions
        .filter(
          (it) => isUnchecked(it) && !counterpart(copy.types, type)?.definitions.some(({ name }) => name === it.name),
        )
        .map((it) => ({ ...it, owner: type })),
    ),
  ]
  const finding = (some: typeof lacked, what: string, cure: string): Finding[] =>
    warning(
      some.length > 0,
      `The copy lacks the ${what} ${someOf(some.map(({ name, owner }) => `${name} of ${fullName(owner)}`))}.`,
      cure,
    )
  return [
    ...finding(
      lacked.filter((it) => !isUnchecked(it)),
      'indexes or constraints',
      'Run penstock setup again, and then its copy.sql.',
    ),
    ...finding(
      lacked.filter(isUnchecked),
      'NOT VALID checks',
      "Add them after the cutover, as they may refuse the source's old rows.",
    ),
  ]
}
