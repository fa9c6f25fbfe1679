import type { Lab } from './lab.ts'
import { batches, copyRows, peerConfig, postgresCourse, type Statement } from './postgres-course.ts'
import { eventColumns, events, flatStream } from './streams/flat.ts'
import type { Course, Target } from './workload.ts'

const rowsPerCommit = 20_000

/** So many of the last rows reach every partition, short of a chance in ten million. */
const lastRows = 64

/** `configs` picks or changes the usual connectors. */
export function flatCourse(
  lab: Lab,
  scale: number,
  configs: (usual: Required<Target['configs']>) => Target['configs'] = (usual) => usual,
): Promise<Course> {
  const stream = flatStream(scale)
  const table = stream.prefix
  const commits = Array.from(batches(events(stream.changes), rowsPerCommit), (batch) => {
    const rows = batch.map((event) => ({ ...event, created_at: new Date(event.created_at).toISOString() }))
    return copyRows(table, rows)
  })
  const onConnection = (connection: number): Statement[] => commits.filter((_, index) => index % 2 === connection)
  const awaited = Math.min(lastRows, stream.changes)
  return postgresCourse(lab, {
    stream,
    setup: [`CREATE TABLE ${table} ${eventColumns}`],
    floor: [onConnection(0), onConnection(1)],
    tables: [table],
    completion: `SELECT FROM ${table} WHERE id BETWEEN ${stream.changes - awaited + 1} AND ${stream.changes}
                 HAVING count(*) = ${awaited}`,
    configs: (database) =>
      configs({
        penstock: { 'connector.class': 'PostgresSink', 'connection.url': database.url, topics: table },
        peer: { ...peerConfig(database, 5000), topics: table, 'insert.mode': 'insert' },
      }),
  })
}
