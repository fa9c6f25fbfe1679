import type { HBaseAddress } from '../hbase.ts'

export interface StoredCell {
  /** In latin1, so that any bytes compare. */
  row: string
  column: string
  version: number
  value: Buffer
}

interface Rows {
  Row?: { key: string; Cell: { column: string; timestamp: number; $: string }[] }[]
}

interface TableSchema {
  ColumnSchema: Record<string, string>[]
  REGION_REPLICATION?: string
}

interface Region {
  startKey: string
  location: string
}

export interface HBaseReader {
  schema(table: string): Promise<TableSchema | undefined>
  /** By row and column, newest first. */
  cells(table: string, versions?: number): Promise<StoredCell[]>
  /** The newest text of each column, by row. */
  rows(table: string): Promise<Record<string, Record<string, string>>>
  count(topic: string): Promise<{ count: number; at: number } | undefined>
  regions(table: string): Promise<Region[]>
}

const decoded = (base64: string): Buffer => Buffer.from(base64, 'base64')

/** Reads HBase through its gateway's JSON, which shares nothing with our client. */
export function readerOf({ gatewayUrl }: HBaseAddress): HBaseReader {
  async function get<T>(path: string): Promise<T | undefined> {
    const response = await fetch(gatewayUrl + path, { headers: { accept: 'application/json' } })
    const text = await response.text()
    if (response.status === 404) return undefined
    if (!response.ok) throw new Error(`${path}: ${response.status} ${text.slice(0, 300)}`)
    return JSON.parse(text) as T
  }

  const schema = (table: string): Promise<TableSchema | undefined> => get<TableSchema>(`/${table}/schema`)

  async function cells(table: string, versions = 1_000_000): Promise<StoredCell[]> {
    const rows = (await schema(table)) && (await get<Rows>(`/${table}/*?maxversions=${versions}`))
    return (rows?.Row ?? []).flatMap(({ key, Cell }) =>
      Cell.map(({ column, timestamp, $ }) => ({
        row: decoded(key).toString('latin1'),
        column: decoded(column).toString(),
        version: timestamp,
        value: decoded($),
      })),
    )
  }

  return {
    schema,
    cells,
    async rows(table: string) {
      const rows: Record<string, Record<string, string>> = {}
      for (const { row, column, value } of await cells(table, 1)) (rows[row] ??= {})[column] = value.toString()
      return rows
    },
    async count(topic: string) {
      const cell = (await get<Rows>(`/k2hb:ingest-topic/${topic}/c:msg`))?.Row?.[0]?.Cell[0]
      return cell && { count: Number(decoded(cell.$).readBigInt64BE()), at: cell.timestamp }
    },
    async regions(table: string) {
      return (await get<{ Region: Region[] }>(`/${table}/regions`))?.Region ?? []
    },
  }
}
