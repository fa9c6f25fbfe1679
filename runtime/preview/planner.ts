import { toFault, type Logger } from '../../sdk/index.ts'
import type { Connector } from '../config/connector.ts'
import type { PlanAnswer } from '../pipeline/job.ts'
import type { PluginRegistry } from '../plugins/registry.ts'
import { WatchedSink } from '../task/watched-sink.ts'

/** Asks a sink for plans, and for nothing else. The sink is opened only if there is a question. */
export class Planner {
  readonly answers = new Map<string, PlanAnswer>()
  readonly #end = new AbortController()
  readonly #sink: WatchedSink
  #opening: Promise<void> | undefined

  constructor(connector: Connector, plugins: PluginRegistry, log: Logger, signal: AbortSignal) {
    this.#sink = new WatchedSink({
      connector,
      plugins,
      log,
      taskId: 0,
      signal: AbortSignal.any([signal, this.#end.signal]),
      count: () => undefined,
      onWaiting: () => undefined,
      onStray: (error) => this.#end.abort(error),
    })
  }

  /** Whatever goes wrong, an outage too, becomes the answer, so that the preview still shows the transformed records. */
  async ask(shape: string): Promise<void> {
    try {
      await (this.#opening ??= this.#sink.open())
      this.answers.set(shape, { plan: await this.#sink.plan(JSON.parse(shape)) })
    } catch (error) {
      this.answers.set(shape, { refusal: toFault(error) })
    }
  }

  async close(): Promise<void> {
    this.#end.abort(new Error('The preview is over'))
    await this.#sink.close()
  }
}
