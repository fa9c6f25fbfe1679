import { RetriableError } from '../../../sdk/index.ts'
import { bytesOf } from './cells.ts'
import type { Cluster } from './cluster.ts'
import { AlreadyExistsError, classify } from './faults.ts'
import { familyOf, splitTableName, type Attributes, type Family, type TableName, type TableSpec } from './store.ts'

const [PROCEDURE_UNKNOWN, PROCEDURE_RUNNING] = [0, 1]
const POLL_MS = 50

function tableMessage(table: TableName): object {
  const { namespace, name } = splitTableName(table)
  return { namespace: Buffer.from(namespace), name: Buffer.from(name) }
}

function pairs(attributes: Attributes): object[] {
  return Object.entries(attributes).map(([name, value]) => ({ name: Buffer.from(name), value: Buffer.from(value) }))
}

function familyMessage(family: string, attributes: Attributes): object {
  return { name: Buffer.from(family), attributes: pairs(attributes) }
}

/** What we ask of the master. It creates, and never alters what exists. */
export class Master {
  readonly #cluster: Cluster

  constructor(cluster: Cluster) {
    this.#cluster = cluster
  }

  async familiesOf(table: TableName): Promise<readonly Family[] | undefined> {
    const { body } = await this.#cluster.retrying(() =>
      this.#cluster.callHolder('master', 'GetTableDescriptors', { tables: [tableMessage(table)] }),
    )
    return body.schemas[0]?.families.map(({ name, attributes }) =>
      familyOf(
        name.toString(),
        Object.fromEntries(attributes.map((pair) => [pair.name.toString(), pair.value.toString()])),
      ),
    )
  }

  async createTable(table: TableName, spec: TableSpec): Promise<void> {
    await this.#ensureNamespace(splitTableName(table).namespace)
    const families = spec.families.map((family) => familyMessage(family, spec.familyAttributes))
    const schema = { table: tableMessage(table), attributes: pairs(spec.attributes), families }
    await this.#create('CreateTable', { schema, splitKeys: spec.splitKeys.map(bytesOf) })
  }

  addFamily(table: TableName, family: string, attributes: Attributes): Promise<void> {
    return this.#create('AddColumn', { table: tableMessage(table), family: familyMessage(family, attributes) })
  }

  /** Looks first, since a user who may create tables in a namespace seldom may create namespaces. */
  async #ensureNamespace(namespace: string): Promise<void> {
    if (namespace === 'default') return
    const { body } = await this.#cluster.retrying(() =>
      this.#cluster.callHolder('master', 'ListNamespaceDescriptors', {}),
    )
    if (body.namespaces.some(({ name }) => name.toString() === namespace)) return
    await this.#create('CreateNamespace', { namespace: { name: Buffer.from(namespace) } })
  }

  #create(method: 'CreateNamespace' | 'CreateTable' | 'AddColumn', request: object): Promise<void> {
    return this.#cluster.retrying(async () => {
      try {
        await this.#untilDone((await this.#cluster.callHolder('master', method, request)).body)
      } catch (error) {
        if (!(error instanceof AlreadyExistsError)) throw error
      }
    })
  }

  async #untilDone(procedure: object): Promise<void> {
    while (true) {
      const { state, failure } = (await this.#cluster.callHolder('master', 'getProcedureResult', procedure)).body
      if (failure) throw classify(failure.exception)
      if (state === PROCEDURE_UNKNOWN) throw new RetriableError("HBase's master has lost track of a schema change")
      if (state !== PROCEDURE_RUNNING) return
      await this.#cluster.pause(POLL_MS)
    }
  }
}
