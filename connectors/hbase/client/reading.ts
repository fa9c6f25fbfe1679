// Reads rows over HBase's own protocol.
import { RetriableError } from '../../../sdk/index.ts'
import { bytesOf, decodeCells, type Binary, type Cell } from './cells.ts'
import type { Cluster } from './cluster.ts'
import { classify } from './faults.ts'
import { inLanes } from './lanes.ts'
import { messageType } from './protocol.ts'
import type { Region, Regions } from './regions.ts'
import { ROWS_PER_PAGE, type RowQuery, type TableName } from './store.ts'

const GETS_PER_CALL = 500
const CALLS_AT_ONCE = 4
const KEYS_ONLY = { className: 'org.apache.hadoop.hbase.filter.KeyOnlyFilter', settings: Buffer.of(0x08, 0x00) }

function getMessage({ row, family, version }: RowQuery): object {
  return {
    row: bytesOf(row),
    ...(family !== undefined && { columns: [{ family: bytesOf(family) }] }),
    ...(version !== undefined && { versions: { from: version, to: version + 1 } }),
  }
}

export function readRows(cluster: Cluster, regions: Regions, queries: readonly RowQuery[]): Promise<Cell[][]> {
  const answers = new Map<RowQuery, Cell[]>()

  async function ask(region: Region, own: readonly RowQuery[]): Promise<void> {
    const actions = own.map((query, index) => ({ index, get: getMessage(query) }))
    const share = messageType('RegionActions').encode({ region: region.specifier, actions }).finish()
    try {
      const { body, block } = await cluster.call(region.server, 'Multi', { regions: [share] })
      const { exception = null, outcomes = [] } = body.regions[0] ?? {}
      const cells = decodeCells(block)
      let taken = 0
      for (const { index, result } of outcomes) {
        if (result) answers.set(own[index] as RowQuery, cells.slice(taken, (taken += result.cellCount)))
      }
      const failure = exception ?? outcomes.find((outcome) => outcome.exception)?.exception
      if (failure) throw classify(failure)
      if (!own.every((query) => answers.has(query))) throw new RetriableError('HBase left some reads unanswered')
    } catch (error) {
      regions.forget(region)
      throw error
    }
  }

  return cluster.retrying(async () => {
    const calls: { region: Region; own: RowQuery[] }[] = []
    const filling = new Map<Region, RowQuery[]>()
    for (const query of queries.filter((one) => !answers.has(one))) {
      const region = regions.cached(query.table, query.row) ?? (await regions.lookUp(query.table, query.row))
      let own = filling.get(region)
      if (!own || own.length === GETS_PER_CALL) calls.push({ region, own: (own = []) })
      filling.set(region, own)
      own.push(query)
    }
    await inLanes(CALLS_AT_ONCE, calls, ({ region, own }) => ask(region, own))
    return queries.map((query) => answers.get(query) ?? [])
  })
}

/** @param scanAt Runs a call at the region that has a row. */
export async function* rowsUpTo(
  cluster: Cluster,
  scanAt: <T>(table: TableName, row: Binary, call: (region: Region) => Promise<T>) => Promise<T>,
  table: TableName,
  version: bigint,
): AsyncGenerator<Binary[]> {
  for (let start: Binary | undefined = ''; start !== undefined;) {
    const scan: object = { start: bytesOf(start), filter: KEYS_ONLY, versions: { from: 0, to: String(version + 1n) } }
    const { rows, end }: { rows: Binary[]; end: Binary } = await scanAt(table, start, async (region) => {
      const request = { region: region.specifier, scan, rows: ROWS_PER_PAGE, close: true }
      const { block } = await cluster.call(region.server, 'Scan', request)
      return { rows: [...new Set(decodeCells(block).map(({ row }) => row))], end: region.end }
    })
    if (rows.length > 0) yield rows
    start = rows.length > 0 ? `${rows.at(-1) ?? ''}\0` : end === '' ? undefined : end
  }
}
