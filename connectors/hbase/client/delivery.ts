import { RetriableError } from '../../../sdk/index.ts'
import type { Address } from './address.ts'
import { bytesOf } from './cells.ts'
import { mayPass, type Cluster } from './cluster.ts'
import { classify } from './faults.ts'
import { inLanes, intoRequests } from './lanes.ts'
import { MutationType, type MultiReply } from './protocol.ts'
import type { Region, Regions } from './regions.ts'
import type { Mutation } from './store.ts'

const CALLS_PER_SERVER = 4

interface Routed {
  readonly region: Region
  readonly mutation: Mutation
}

function toMessage(mutation: Mutation): object {
  // The server takes the row from the cells, if there are any.
  if (mutation.kind !== 'delete-row') return { type: MutationType[mutation.kind], cellCount: mutation.cellCount }
  return { type: MutationType.delete, row: bytesOf(mutation.row), version: mutation.version }
}

/** Takes mutations to their region servers, and keeps track of those that have not been acknowledged. */
export class Delivery {
  readonly #cluster: Pick<Cluster, 'call'>
  readonly #regions: Pick<Regions, 'cached' | 'lookUp' | 'forget'>
  #pending: readonly Mutation[]
  #failure: unknown

  constructor(
    cluster: Pick<Cluster, 'call'>,
    regions: Pick<Regions, 'cached' | 'lookUp' | 'forget'>,
    mutations: readonly Mutation[],
  ) {
    this.#cluster = cluster
    this.#regions = regions
    this.#pending = mutations
  }

  /** Sends what is still pending, to all servers at once. Rejects with the gravest failure unless all of it landed. */
  async attempt(): Promise<void> {
    const byServer = await this.#route()
    const landed = new Set<Mutation>()
    this.#failure = undefined
    await Promise.all(
      [...byServer].map(([server, routed]) =>
        inLanes(
          CALLS_PER_SERVER,
          intoRequests(routed, ({ mutation }) => mutation),
          (request) => this.#send(server, request, landed),
        ).catch((error: unknown) => this.#note(error, new Set(routed.map(({ region }) => region)))),
      ),
    )
    // G1: only an acknowledgement of its own takes a mutation off the list.
    this.#pending = landed.size === this.#pending.length ? [] : this.#pending.filter((one) => !landed.has(one))
    if (this.#pending.length === 0) return
    throw (this.#failure as Error | undefined) ?? new RetriableError('HBase left some writes unanswered')
  }

  /** Within a server's list, the mutations of a region are adjacent. */
  async #route(): Promise<Map<Address, Routed[]>> {
    const byRegion = new Map<Region, Mutation[]>()
    for (const mutation of this.#pending) {
      const { table, row } = mutation
      const region = this.#regions.cached(table, row) ?? (await this.#regions.lookUp(table, row))
      const mutations = byRegion.get(region)
      if (mutations) mutations.push(mutation)
      else byRegion.set(region, [mutation])
    }
    const byServer = new Map<Address, Routed[]>()
    for (const [region, mutations] of byRegion) {
      const routed = byServer.get(region.server) ?? []
      for (const mutation of mutations) routed.push({ region, mutation })
      byServer.set(region.server, routed)
    }
    return byServer
  }

  async #send(server: Address, request: readonly Routed[], landed: Set<Mutation>): Promise<void> {
    const groups: { of: Region; region: object; actions: object[] }[] = []
    const cells: Uint8Array[] = []
    request.forEach(({ region, mutation }, index) => {
      if (groups.at(-1)?.of !== region) groups.push({ of: region, region: region.specifier, actions: [] })
      groups.at(-1)?.actions.push({ index, mutation: toMessage(mutation) })
      if (mutation.kind !== 'delete-row') cells.push(mutation.block)
    })
    const { body } = await this.#cluster.call(server, 'Multi', { regions: groups }, cells)
    groups.forEach((group, place) => this.#settle(group.of, body.regions[place], request, landed))
  }

  #settle(
    region: Region,
    reply: MultiReply['regions'][number] | undefined,
    request: readonly Routed[],
    landed: Set<Mutation>,
  ): void {
    const exceptions = new Map(reply?.exception ? [[reply.exception.className, reply.exception]] : [])
    for (const { index, exception } of reply?.exception ? [] : (reply?.outcomes ?? [])) {
      const mutation = request[index]?.mutation
      if (exception) exceptions.set(exception.className, exception)
      else if (mutation) landed.add(mutation)
    }
    for (const exception of exceptions.values()) this.#note(classify(exception), [region])
  }

  #note(error: unknown, regions: Iterable<Region>): void {
    for (const region of regions) this.#regions.forget(region)
    if (this.#failure === undefined || mayPass(this.#failure)) this.#failure = error
  }
}
