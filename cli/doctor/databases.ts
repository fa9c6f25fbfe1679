// What a Postgres source and its copy say.
import { fullName, isNeverSent, type ColumnDescription } from '../../connectors/postgres/ddl/description.ts'
import { quote, quoteTable } from '../../connectors/postgres/names.ts'
import { counterpart, lackedDefinitions } from '../setup/copy-script.ts'
import type { Survey, SurveyedTable } from '../setup/survey.ts'
import { error, someOf, warning, type Finding } from './finding.ts'

/** Debezium changes these values under every setting. */
function lossIn({ base }: ColumnDescription): string | undefined {
  if (base.name === 'timetz') return 'moves a time with a zone to UTC'
  if (base.name === 'varbit' && !base.isArray) return 'drops the leading zeros of a bit string'
  return base.isArray && !isNeverSent(base)
    ? 'changes an array that has several dimensions, or does not start at 1'
    : undefined
}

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
  const losses = new Map<string, string[]>()
  const findings = source.tables.flatMap((table) => {
    for (const column of table.columns) {
      const loss = lossIn(column)
      if (loss !== undefined) losses.set(loss, [...(losses.get(loss) ?? []), `${fullName(table)}.${column.name}`])
    }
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
  const cure =
    'If such values occur there, penstock verify finds them, and --repair mends them. Run it before a cutover.'
  return [
    ...findings,
    ...[...losses].flatMap(([loss, columns]) =>
      warning(true, `Debezium ${loss}, as ${someOf(columns)} could hold.`, cure),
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
