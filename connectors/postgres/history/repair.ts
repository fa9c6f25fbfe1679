import type { Statement } from '../database/statement.ts'
import { Notes } from '../ddl/notes.ts'
import type { Mirror } from '../verify/marks.ts'
import type { SideTable } from '../verify/tables.ts'
import { reconcile, type Tracked } from './sql.ts'
import { momentAt, type Clock } from './timeline.ts'

/**
 * Gives the rows that a repair has mended their versions, if the table has a history. The sink waits at the repair's mark,
 * so its clock shows the time at which the source had these rows.
 */
export async function recordRepair(mirror: Mirror, { session, table }: SideTable): Promise<void> {
  const notes = new Notes(String(await session.qualified(mirror.notes)), mirror.connector)
  const read = async <Value>(statement: Statement): Promise<Value[]> =>
    (await session.run(statement)).map(([, json]) => JSON.parse(json ?? '') as Value)
  const [[top] = []] = await session.run(`SELECT coalesce(pg_partition_root(${table.oid})::oid, ${table.oid})`)
  const tracked = (await read<Tracked>(notes.read('history'))).find(({ oid }) => oid === Number(top))
  const [clock] = await read<Clock>(notes.read('clock'))
  if (tracked && clock && !tracked.isBehind) await session.run(...reconcile(tracked, momentAt(clock.at)))
}
