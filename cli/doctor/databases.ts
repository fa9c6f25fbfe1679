// What a Postgres source and its copy say.
import { fullName, isNeverSent } from '../../connectors/postgres/ddl/description.ts'
import { quote, quoteTable } from '../../connectors/postgres/names.ts'
import type { SqlType } from '../../connectors/postgres/sql-type.ts'
import type { RawConfig } from '../../sdk/index.ts'
import { counterpart, lackedDefinitions } from '../setup/copy-script.ts'
import type { Survey, SurveyedTable } from '../setup/survey.ts'
import { settingOf } from './configs.ts'
import { error, someOf, warning, type Finding } from './finding.ts'

export function serverFindings({ walLevel, version }: Survey): Finding[] {
  return [
    ...error(
      walLevel !== 'logical',
      `The source has wal_level=${walLevel}.`,
      'Run ALTER SYSTEM SET wal_level = logical, and restart it.',
    ),
    ...error(version < 140_000, 'The source is older than Postgres 14.', 'Upgrade it.'),
  ]
}

/** How the copy's tables stand to the source's. */
export function columnFindings(source: Survey, copyOf: (table: SurveyedTable) => SurveyedTable | undefined): Finding[] {
  return source.tables.flatMap((table) => {
    const unsent = table.columns.flatMap(({ name, type, base, generated }) =>
      error(
        !generated && isNeverSent(base),
        `Debezium never sends ${fullName(table)}.${name}, which is ${type}.`,
        'Make it text[] at the source, or leave the table out.',
      ),
    )
    const copied = copyOf(table)
    if (!copied) return unsent
    const alter = `ALTER TABLE ${quoteTable(copied)}`
    const keyOf = ({ primaryKey }: SurveyedTable): string => primaryKey?.columns.map(quote).toSorted().join(', ') ?? ''
    return [
      ...unsent,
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
      ...warning(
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

/** The values that Debezium changes on their way. */
export function lossFindings({ tables }: Survey, source: RawConfig | undefined, sink: RawConfig): Finding[] {
  const bits = columnsOfType(tables, ({ name, isArray }) => name === 'varbit' && !isArray)
  const times = columnsOfType(tables, ({ name }) => name === 'timetz')
  const arrays = columnsOfType(tables, (type) => type.isArray && !isNeverSent(type))
  const level = settingOf(sink, 'inexact.value.handling', '') === 'coerce' ? warning : error
  return [
    ...level(
      bits.length > 0,
      `Debezium drops the leading zeros of a varbit, such as ${someOf(bits)}.`,
      'Make it text or bit(n) at the source, or leave the table out. Or set inexact.value.handling=coerce on the sink, ' +
        'as setup --allow-inexact does, and run penstock verify --repair before you rely on the copy.',
    ),
    ...level(
      times.length > 0 && source !== undefined && settingOf(source, 'time.precision.mode', '') !== 'structured',
      `Debezium drops the offset of a timetz, such as ${someOf(times)}.`,
      'Set time.precision.mode=structured on the source.',
    ),
    ...warning(
      arrays.length > 0,
      `Debezium loses an array's lower bound, and its items if it has several dimensions, which ${someOf(arrays)} could have.`,
      'Several dimensions fail the task. If an array there does not start at 1, run penstock verify --repair.',
    ),
  ]
}

/** What does not matter to the rows, but does once the copy takes the source's place. */
export function lackedObjects(source: Survey, copy: Survey): Finding[] {
  const lacked = source.tables
    .filter((table) => counterpart(copy.tables, table))
    .flatMap((table) => lackedDefinitions(table, source, copy).map(({ name }) => `${name} of ${fullName(table)}`))
  return warning(
    lacked.length > 0,
    `The copy lacks the indexes or constraints ${someOf(lacked)}.`,
    'Run penstock setup again, and then its copy.sql.',
  )
}
