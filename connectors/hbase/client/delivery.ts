import { RetriableError } from '../../../sdk/index.ts'
import type { Address } from './address.ts'
import { decodeCells, type Binary, type Cell } from './cells.ts'
import { mayPass, type Cluster } from './cluster.ts'
import { classify } from './faults.ts'
import { inLanes, intoRequests } from './lanes.ts'
import { encodeShare, MULTI_LIMITS, type Action } from './multi.ts'
import type { MultiReply } from './protocol.ts'
import type { Region, Regions } from './regions.ts'
import { putOf, type Mutation, type Puts, type TableName } from './store.ts'

const CALLS_PER_SERVER = 4

interface RegionActions {
  readonly region: Region
  readonly actions: readonly Action[]
}

/** What one request has for one region. */
interface Share extends RegionActions {
  /** For each action, whether it was acknowledged. */
  readonly landed: Uint8Array
}

function byServer(placed: ReadonlyMap<Region, readonly Action[]>): Map<Address, RegionActions[]> {
  const servers = new Map<Address, RegionActions[]>()
  for (const [region, actions] of placed) {
    const lists = servers.get(region.server) ?? []
    lists.push({ region, actions })
    servers.set(region.server, lists)
  }
  return servers
}

/** Cuts one server's actions into requests. No list may be empty. */
function requestsOf(lists: readonly RegionActions[]): Share[][] {
  const all = ([] as Action[]).concat(...lists.map(({ actions }) => actions))
  let [list, taken] = [0, 0]
  return intoRequests(all, MULTI_LIMITS).map(({ length }) => {
    const shares: Share[] = []
    for (let wanted = length; wanted > 0;) {
      const { region, actions: own } = lists[list] as RegionActions
      const actions = own.slice(taken, taken + wanted)
      shares.push({ region, actions, landed: new Uint8Array(actions.length) })
      wanted -= actions.length
      taken += actions.length
      if (taken === own.length) [list, taken] = [list + 1, 0]
    }
    return shares
  })
}

function unlanded({ region, actions, landed }: Share): Mutation[] {
  if (!landed.includes(0)) return []
  const toMutation = (action: Action): Mutation =>
    action instanceof Uint8Array ? putOf(region.table, (decodeCells(action)[0] as Cell).row, action) : action
  return actions.filter((_, index) => landed[index] === 0).map(toMutation)
}

/** Takes mutations to their region servers, and keeps track of those that have not been acknowledged. */
export class Delivery {
  readonly #cluster: Pick<Cluster, 'call'>
  readonly #regions: Pick<Regions, 'cached' | 'lookUp' | 'forget'>
  readonly #placed = new Map<Region, Action[]>()
  #unplaced: Mutation[]
  #failure: unknown

  constructor(
    cluster: Pick<Cluster, 'call'>,
    regions: Pick<Regions, 'cached' | 'lookUp' | 'forget'>,
    mutations: readonly Mutation[] = [],
  ) {
    this.#cluster = cluster
    this.#regions = regions
    this.#unplaced = [...mutations]
  }

  /** Call it before the first attempt. */
  addPuts({ tables, rows, blocks }: Puts): this {
    blocks.forEach((block, index) => {
      const table = tables[index] as TableName
      const row = rows[index] as Binary
      const region = this.#regions.cached(table, row)
      if (region) this.#place(region, block)
      else this.#unplaced.push(putOf(table, row, block))
    })
    return this
  }

  /** Sends what is still pending, to all servers at once. Rejects with the gravest failure unless all of it landed. */
  async attempt(): Promise<void> {
    await this.#locate()
    const servers = [...byServer(this.#placed)].map(([server, lists]) => ({ server, requests: requestsOf(lists) }))
    this.#placed.clear()
    this.#failure = undefined
    await Promise.all(servers.map(({ server, requests }) => this.#sendAll(server, requests)))
    // G1: only an acknowledgement of its own takes a mutation off the list.
    this.#unplaced = servers.flatMap(({ requests }) => requests.flat()).flatMap(unlanded)
    if (this.#unplaced.length === 0) return
    throw (this.#failure as Error | undefined) ?? new RetriableError('HBase left some writes unanswered')
  }

  #place(region: Region, action: Action): void {
    const actions = this.#placed.get(region)
    if (actions) actions.push(action)
    else this.#placed.set(region, [action])
  }

  /** Places all of them or, if a look-up fails, none. */
  async #locate(): Promise<void> {
    const regions: Region[] = []
    for (const { table, row } of this.#unplaced) {
      regions.push(this.#regions.cached(table, row) ?? (await this.#regions.lookUp(table, row)))
    }
    this.#unplaced.splice(0).forEach((mutation, index) => this.#place(regions[index] as Region, mutation))
  }

  async #sendAll(server: Address, requests: readonly Share[][]): Promise<void> {
    try {
      await inLanes(CALLS_PER_SERVER, requests, (shares) => this.#send(server, shares))
    } catch (error) {
      this.#note(error, new Set(requests.flat().map(({ region }) => region)))
    }
  }

  async #send(server: Address, shares: readonly Share[]): Promise<void> {
    const cells: Uint8Array[] = []
    for (const { actions } of shares) {
      for (const action of actions) {
        if (action instanceof Uint8Array) cells.push(action)
        else if (action.kind !== 'delete-row') cells.push(action.block)
      }
    }
    const regions = shares.map(({ region, actions }) => encodeShare(region.specifier, actions))
    const { body } = await this.#cluster.call(server, 'Multi', { regions }, cells)
    shares.forEach((share, index) => this.#settle(share, body.regions[index]))
  }

  #settle({ region, landed }: Share, reply: MultiReply['regions'][number] | undefined): void {
    const exceptions = new Map(reply?.exception ? [[reply.exception.className, reply.exception]] : [])
    for (const { index, exception } of reply?.exception ? [] : (reply?.outcomes ?? [])) {
      if (exception) exceptions.set(exception.className, exception)
      else if (index < landed.length) landed[index] = 1
    }
    for (const exception of exceptions.values()) this.#note(classify(exception), [region])
  }

  #note(error: unknown, regions: Iterable<Region>): void {
    for (const region of regions) this.#regions.forget(region)
    if (this.#failure === undefined || mayPass(this.#failure)) this.#failure = error
  }
}
