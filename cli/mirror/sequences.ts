import { sequenceOptions } from '../../connectors/postgres/ddl/columns.ts'
import { isOfExtension, isUserSchema } from '../../connectors/postgres/ddl/describe-sql.ts'
import { fullName } from '../../connectors/postgres/ddl/description.ts'
import { fromCatalog } from '../../connectors/postgres/ddl/fragments.ts'
import { quoteTable, type QualifiedName } from '../../connectors/postgres/names.ts'
import type { Sessions } from '../../connectors/postgres/verify/marks.ts'
import type { Verdict } from '../../connectors/postgres/verify/verdict.ts'
import { counterpart } from '../setup/copy-script.ts'
import type { Survey } from '../setup/survey.ts'
import { progress } from './progress.ts'

const SEQUENCES = `
  SELECT nspname AS schema, relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind = 'S' AND ${isUserSchema('nspname')} AND NOT ${isOfExtension('pg_class', 'c.oid')} ORDER BY 1, 2`

/** Never back: the copy's may have been drawn on for a reason. */
const advance = (sequence: QualifiedName): string => `
  SELECT setval($1::regclass, $2::int8, $3::bool) FROM ${quoteTable(sequence)}, pg_sequence
  WHERE seqrelid = $1::regclass
    AND (sign(seqincrement::numeric) * $2::int8, $3::bool) > (sign(seqincrement::numeric) * last_value, is_called)`

/** A column's sequence is found through its column, since it may have another name on the copy, and any other by name. */
export async function advanceSequences(
  { source, copy }: Sessions,
  surveys: { readonly source: Survey; readonly copy: Survey },
  verdicts: readonly Verdict[],
): Promise<void> {
  const ofColumns = verdicts.flatMap((verdict) => {
    const copied = verdict.copy && counterpart(surveys.copy.tables, verdict.copy)
    return (counterpart(surveys.source.tables, verdict.source)?.columns ?? []).flatMap(({ name, sequence }) => {
      const other = copied?.columns.find((column) => column.name === name)?.sequence
      return sequence && other ? { from: sequence, to: other } : []
    })
  })
  for (const { from, to } of ofColumns) {
    const [wanted, held] = [from, to].map(
      (it) => `AS ${it.type} ${sequenceOptions(it, fromCatalog)}${it.cycles ? '' : ' NO CYCLE'}`,
    )
    // Its value must lie within the new limits, so it starts again if they have narrowed.
    const isNarrower = BigInt(from.min) > BigInt(to.min) || BigInt(from.max) < BigInt(to.max)
    if (wanted !== held)
      await copy.run(`ALTER SEQUENCE ${quoteTable(to)} ${String(wanted)}${isNarrower ? ' RESTART' : ''}`)
  }
  const copies = await copy.select<QualifiedName>(SEQUENCES)
  for (const sequence of await source.select<QualifiedName>(SEQUENCES)) {
    const found = ofColumns.filter(({ from }) => quoteTable(from) === quoteTable(sequence)).map(({ to }) => to)
    const targets = found.length > 0 ? found : [counterpart(copies, sequence) ?? []].flat()
    if (targets.length === 0) progress.print(`The copy has no sequence for ${fullName(sequence)}.`)
    for (const target of targets) {
      const [[last = null, isCalled = null] = []] = await source.run(
        `SELECT last_value, is_called FROM ${quoteTable(sequence)}`,
      )
      const moved = await copy.run({ sql: advance(target), values: [quoteTable(target), last, isCalled] })
      if (moved.length > 0) progress.print(`Sequence ${fullName(target)}: advanced to ${String(last)}`)
    }
  }
}
