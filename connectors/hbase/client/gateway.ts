import { FatalError, RetriableError } from '../../../sdk/index.ts'
import { asVersion, binaryOf, bytesOf, CellType, decodeCells, SERVER_TIME, type Binary, type Cell } from './cells.ts'
import { DeniedError, MissingSchemaError } from './faults.ts'
import { GATEWAY_CONNECTIONS, GatewayHttp, type GatewayOptions } from './gateway-http.ts'
import { inLanes, intoRequests } from './lanes.ts'
import { messageType } from './protocol.ts'
import { familyOf, putOf, ROWS_PER_PAGE, splitTableName } from './store.ts'
import type { Attributes, Family, Mutation, Puts, RowQuery, Store, TableName, TableSpec } from './store.ts'

const JSON_FORMAT = 'application/json'
const PROTOBUF = 'application/x-protobuf'
const [NO_CONTENT, NOT_MODIFIED, NOT_FOUND] = [204, 304, 404]
/** Keeps a path well inside the 64 KiB of headers that the gateway takes, and the 8 KiB of most proxies. */
const COLUMNS_PER_DELETE = 50
const PUT_LIMITS = { actions: 1000, bytes: 2 * 1024 * 1024 }

interface RestRows {
  readonly rows: readonly {
    readonly key: Buffer
    readonly cells: readonly { column: Buffer; version: { toString(): string }; value: Uint8Array }[]
  }[]
}

/** A path cannot hold bytes above 127, so rows and columns go in base64, which `e=b64` announces. */
function inPath(binary: Binary): string {
  return bytesOf(binary).toString('base64url')
}

function columnOf({ family, qualifier, type }: Cell): Binary {
  return type === CellType.deleteFamily ? family : `${family}:${qualifier}`
}

function encodeRows(rows: readonly (readonly Cell[])[]): Uint8Array {
  const toMessage = (cell: Cell): object => ({
    column: bytesOf(columnOf(cell)),
    version: cell.version === SERVER_TIME ? null : String(cell.version),
    value: cell.value,
  })
  const message = { rows: rows.map((cells) => ({ key: bytesOf(cells[0]?.row ?? ''), cells: cells.map(toMessage) })) }
  return messageType('RestRows').encode(message).finish()
}

function decodeRows(body: Buffer): Cell[] {
  return (messageType('RestRows').decode(body) as unknown as RestRows).rows.flatMap(({ key, cells }) =>
    cells.map(({ column, version, value }) => {
      const [family = '', ...qualifier] = binaryOf(column).split(':')
      const coordinates = { row: binaryOf(key), family, qualifier: qualifier.join(':') }
      return { ...coordinates, version: asVersion(BigInt(version.toString())), type: CellType.put, value }
    }),
  )
}

function readJson(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString())
  } catch {
    throw new FatalError('The answer is not that of an HBase gateway', { hint: 'Check hbase.rest.url.' })
  }
}

/** HBase through its REST gateway. A failed call has no result for each row, so the runtime repeats the whole write. */
export class GatewayStore implements Store {
  readonly #http: GatewayHttp

  constructor(options: GatewayOptions) {
    this.#http = new GatewayHttp(options)
  }

  async ping(): Promise<void> {
    await this.#http.request({ method: 'GET', path: '/version', format: JSON_FORMAT })
  }

  async familiesOf(table: TableName): Promise<readonly Family[] | undefined> {
    const path = `/${table}/schema`
    const { status, body } = await this.#http.request({ method: 'GET', path, format: JSON_FORMAT, also: NOT_FOUND })
    if (status === NOT_FOUND) return undefined
    const { ColumnSchema = [] } = readJson(body) as { ColumnSchema?: (Attributes & { name: string })[] }
    return ColumnSchema.map((family) => familyOf(family.name, family))
  }

  /** The gateway takes no split keys. */
  async createTable(table: TableName, spec: TableSpec): Promise<void> {
    await this.#ensureNamespace(splitTableName(table).namespace)
    if (await this.familiesOf(table)) return
    const families = spec.families.map((name) => ({ name, ...spec.familyAttributes }))
    await this.#postSchema(table, { ...spec.attributes, ColumnSchema: families })
  }

  addFamily(table: TableName, family: string, attributes: Attributes): Promise<void> {
    return this.#postSchema(table, { ColumnSchema: [{ name: family, ...attributes }] })
  }

  async mutate(mutations: readonly Mutation[]): Promise<void> {
    const calls: (() => Promise<unknown>)[] = []
    for (const table of new Set(mutations.map((mutation) => mutation.table))) {
      const own = mutations.filter((mutation) => mutation.table === table)
      const puts = own.filter(({ kind }) => kind === 'put')
      for (const request of intoRequests(puts, PUT_LIMITS)) calls.push(() => this.#put(table, request))
      const families = await this.#familiesToDelete(
        table,
        own.filter(({ kind }) => kind === 'delete-row'),
      )
      for (const mutation of own) if (mutation.kind !== 'put') calls.push(() => this.#delete(mutation, families))
    }
    await inLanes(GATEWAY_CONNECTIONS, calls, (call) => call())
  }

  put({ tables, rows, blocks }: Puts): Promise<void> {
    return this.mutate(blocks.map((block, index) => putOf(tables[index] as TableName, rows[index] as Binary, block)))
  }

  async readRows(queries: readonly RowQuery[]): Promise<Cell[][]> {
    const answers: Cell[][] = queries.map(() => [])
    await inLanes(GATEWAY_CONNECTIONS, [...queries.entries()], async ([at, { table, row, family, version }]) => {
      const part =
        (family === undefined ? '' : `/${inPath(family)}`) + (version === undefined ? '' : `/${version},${version + 1}`)
      const path = `/${table}/${inPath(row)}${part}?e=b64`
      const { status, body } = await this.#http.request({ method: 'GET', path, format: PROTOBUF, also: NOT_FOUND })
      if (status !== NOT_FOUND) answers[at] = decodeRows(body)
    })
    return answers
  }

  async *rowsUpTo(table: TableName, version: bigint): AsyncGenerator<Binary[]> {
    const filter = JSON.stringify('{"type":"KeyOnlyFilter"}')
    const body = `{"batch":${ROWS_PER_PAGE},"endTime":${version + 1n},"filter":${filter}}`
    const { headers } = await this.#http.request({
      method: 'PUT',
      path: `/${table}/scanner`,
      format: JSON_FORMAT,
      body,
    })
    // The gateway may know itself by another address than we do.
    const { location = '' } = headers
    const path = `/${table}/scanner/${location.slice(location.lastIndexOf('/') + 1)}`
    while (true) {
      const page = await this.#http.request({ method: 'GET', path, format: PROTOBUF })
      if (page.status === NO_CONTENT) break
      yield [...new Set(decodeRows(page.body).map(({ row }) => row))]
    }
    await this.#http.request({ method: 'DELETE', path, format: JSON_FORMAT, also: NOT_FOUND })
  }

  async compareAndPut(table: TableName, cells: readonly [Cell, ...Cell[]], expected: Uint8Array): Promise<boolean> {
    const body = encodeRows([[...cells, { ...cells[0], value: expected }]])
    const path = `/${table}/row?check=put`
    const { status } = await this.#http.request({ method: 'PUT', path, format: PROTOBUF, body, also: NOT_MODIFIED })
    return status !== NOT_MODIFIED
  }

  close(): void {
    this.#http.close()
  }

  #put(table: TableName, puts: readonly Mutation[]): Promise<unknown> {
    const body = encodeRows(puts.flatMap((put) => (put.kind === 'put' ? [decodeCells(put.block)] : [])))
    // The rows in the body count, and the one in the path does not.
    return this.#http.request({ method: 'PUT', path: `/${table}/row`, format: PROTOBUF, body })
  }

  /** A user who may not see the table's families goes by those that the rows have. */
  async #familiesToDelete(table: TableName, rows: readonly Mutation[]): Promise<readonly Binary[]> {
    if (rows.length === 0) return []
    try {
      const families = await this.familiesOf(table)
      if (families) return families.map(({ name }) => binaryOf(name))
      throw new MissingSchemaError(`HBase has no table ${table}`)
    } catch (error) {
      if (!(error instanceof DeniedError)) throw error
      const stored = await this.readRows(rows.map(({ row }) => ({ table, row })))
      return [...new Set(stored.flat().map(({ family }) => family))]
    }
  }

  /** A path can give a version only after some columns, so a row is deleted by naming all its families. */
  async #delete(mutation: Mutation, families: readonly Binary[]): Promise<void> {
    const columnsAt = new Map<Cell['version'], Binary[]>()
    if (mutation.kind === 'delete-row') columnsAt.set(mutation.version, [...families])
    else {
      for (const cell of decodeCells(mutation.block)) {
        columnsAt.set(cell.version, [...(columnsAt.get(cell.version) ?? []), columnOf(cell)])
      }
    }
    for (const [version, columns] of columnsAt) {
      while (columns.length > 0) {
        const some = columns.splice(0, COLUMNS_PER_DELETE).map(inPath).join(',')
        const path = `/${mutation.table}/${inPath(mutation.row)}/${some}/${version}?e=b64`
        await this.#http.request({ method: 'DELETE', path, format: JSON_FORMAT })
      }
    }
  }

  /** Never PUT, which would replace a table that someone has just created. POST only adds families to it. */
  async #postSchema(table: TableName, schema: object): Promise<void> {
    const body = JSON.stringify({ name: table, ...schema })
    const path = `/${table}/schema`
    const { status } = await this.#http.request({ method: 'POST', path, format: JSON_FORMAT, body, also: NOT_MODIFIED })
    if (status === NOT_MODIFIED) throw new RetriableError(`Someone else is creating the table ${table}`)
  }

  async #ensureNamespace(namespace: string): Promise<void> {
    const exists = async (): Promise<boolean> => {
      const { body } = await this.#http.request({ method: 'GET', path: '/namespaces', format: JSON_FORMAT })
      return (readJson(body) as { Namespace?: string[] }).Namespace?.includes(namespace) === true
    }
    if (await exists()) return
    try {
      await this.#http.request({ method: 'POST', path: `/namespaces/${namespace}`, format: JSON_FORMAT, body: '{}' })
    } catch (error) {
      // Losing a race is answered like a denial.
      if (!(await exists())) throw error
    }
  }
}
