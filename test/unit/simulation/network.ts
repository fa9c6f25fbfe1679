import { abortable } from '../../../runtime/kafka/waiting.ts'
import { RetriableError } from '../../../sdk/index.ts'
import type { Owner, World } from './world.ts'

export interface Caller extends Owner {
  /** The servers that it cannot reach. Nothing tells it so: its requests time out. */
  readonly cutFrom: Set<Server>
}

export interface Server {
  readonly name: string
  isDown: boolean
  /** The chance that a request is carried out and its connection then breaks. */
  lossRate: number
  /** The chance that a request is on its way for seconds, and may arrive when its sender has given up. */
  stallRate: number
}

const TIMEOUT_MS = 15_000

/** Requests arrive in the order of sending, and are carried out whatever has become of the caller. */
export class Connection {
  readonly #world: World
  readonly #caller: Caller
  readonly #server: Server
  #lastArrival = 0

  constructor(world: World, caller: Caller, server: Server) {
    this.#world = world
    this.#caller = caller
    this.#server = server
  }

  /** @param serve Runs at the server. What it returns or throws is the reply. */
  async send<Reply>(serve: () => Reply | Promise<Reply>, signal: AbortSignal, timeoutMs = TIMEOUT_MS) {
    signal.throwIfAborted()
    const [world, caller, server] = [this.#world, this.#caller, this.#server]
    const { random } = world
    const reply = new Promise<Reply>((resolve, reject) => {
      const fail = (how: string) => reject(new RetriableError(`${server.name} ${how}`))
      const timeout = world.after(timeoutMs, caller, () => fail('did not answer'), true)
      const answer = (settle: () => void) => {
        if (caller.cutFrom.has(server)) return
        world.after(random.below(15), caller, () => {
          timeout.action = null
          settle()
        })
      }
      const arrive = () => {
        if (server.isDown) return answer(() => fail('is down'))
        const isLost = random.chance(server.lossRate)
        new Promise<Reply>((resolve) => resolve(serve())).then(
          (result) => answer(() => (isLost ? fail('hung up') : resolve(result))),
          (error) => answer(() => reject(error)),
        )
      }
      if (caller.cutFrom.has(server)) return
      const delayMs = random.below(random.chance(server.stallRate) ? 12_000 : 15)
      this.#lastArrival = Math.max(this.#lastArrival, world.now + delayMs)
      world.after(this.#lastArrival - world.now, undefined, arrive)
    })
    return abortable(reply, signal)
  }
}
