import { RetriableError } from '../../../sdk/index.ts'
import type { Address } from './address.ts'
import { mayPass, type Cluster } from './cluster.ts'
import { classify } from './faults.ts'
import { inLanes, intoRequests } from './lanes.ts'
import { encodeShare } from './multi.ts'
import type { MultiReply } from './protocol.ts'
import type { Region, Regions } from './regions.ts'
import type { Mutation } from './store.ts'

const CALLS_PER_SERVER = 4

/** One attempt's mutations, with the region of each and whether it was acknowledged. Requests are lists of places in these. */
interface Round {
  readonly mutations: readonly Mutation[]
  readonly regions: readonly Region[]
  readonly landed: Uint8Array
}

/** What one request has for one region. */
interface Share {
  readonly region: Region
  readonly places: number[]
}

/** Within a server's list, the places of a region are adjacent. */
function placesByServer({ regions }: Round): Map<Address, number[]> {
  const byRegion = new Map<Region, number[]>()
  regions.forEach((region, place) => {
    const places = byRegion.get(region)
    if (places) places.push(place)
    else byRegion.set(region, [place])
  })
  const byServer = new Map<Address, number[]>()
  for (const [{ server }, places] of byRegion) byServer.set(server, (byServer.get(server) ?? []).concat(places))
  return byServer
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
    const mutations = this.#pending
    const round = { mutations, regions: await this.#locate(mutations), landed: new Uint8Array(mutations.length) }
    this.#failure = undefined
    await Promise.all(
      [...placesByServer(round)].map(([server, places]) =>
        inLanes(
          CALLS_PER_SERVER,
          intoRequests(places, (place) => mutations[place] as Mutation),
          (request) => this.#send(server, request, round),
        ).catch((error: unknown) => this.#note(error, new Set(places.map((place) => round.regions[place] as Region)))),
      ),
    )
    // G1: only an acknowledgement of its own takes a mutation off the list.
    this.#pending = mutations.filter((_, place) => round.landed[place] === 0)
    if (this.#pending.length === 0) return
    throw (this.#failure as Error | undefined) ?? new RetriableError('HBase left some writes unanswered')
  }

  async #locate(mutations: readonly Mutation[]): Promise<Region[]> {
    const regions: Region[] = []
    for (const { table, row } of mutations) {
      regions.push(this.#regions.cached(table, row) ?? (await this.#regions.lookUp(table, row)))
    }
    return regions
  }

  async #send(server: Address, request: readonly number[], { mutations, regions, landed }: Round): Promise<void> {
    const shares: Share[] = []
    const cells: Uint8Array[] = []
    let share: Share | undefined
    for (const place of request) {
      const mutation = mutations[place] as Mutation
      const region = regions[place] as Region
      if (share?.region !== region) shares.push((share = { region, places: [] }))
      share.places.push(place)
      if (mutation.kind !== 'delete-row') cells.push(mutation.block)
    }
    const encoded = shares.map(({ region, places }) =>
      encodeShare(
        region.specifier,
        places.map((place) => mutations[place] as Mutation),
      ),
    )
    const { body } = await this.#cluster.call(server, 'Multi', { regions: encoded }, cells)
    this.#settle(shares, body, landed)
  }

  #settle(shares: readonly Share[], body: MultiReply, landed: Uint8Array): void {
    shares.forEach(({ region, places }, group) => {
      const reply = body.regions[group]
      const exceptions = new Map(reply?.exception ? [[reply.exception.className, reply.exception]] : [])
      for (const { index, exception } of reply?.exception ? [] : (reply?.outcomes ?? [])) {
        const place = places[index]
        if (exception) exceptions.set(exception.className, exception)
        else if (place !== undefined) landed[place] = 1
      }
      for (const exception of exceptions.values()) this.#note(classify(exception), [region])
    })
  }

  #note(error: unknown, regions: Iterable<Region>): void {
    for (const region of regions) this.#regions.forget(region)
    if (this.#failure === undefined || mayPass(this.#failure)) this.#failure = error
  }
}
