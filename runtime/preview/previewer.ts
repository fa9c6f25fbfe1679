import { ConfigError, MAX_NESTING, messageOf, RetriableError, type Logger, type RawConfig } from '../../sdk/index.ts'
import { parseConnector, type Connector } from '../config/connector.ts'
import type { Environment } from '../config/environment.ts'
import { siblingModule, type ThreadPool } from '../pipeline/pool.ts'
import { connectorContext } from '../task/watched-sink.ts'
import { invalid } from '../worker/documents.ts'
import type { WorkerSetup } from '../worker/setup.ts'
import type { PreviewJob, PreviewReply, PreviewRequest, PreviewResult } from './contract.ts'
import { Planner } from './planner.ts'
import { sampleTopics } from './sample.ts'
import { previewStages } from './stages.ts'

const THREAD_MODULE = siblingModule(import.meta.url, 'thread')

/** For Kafka and the sink together. The pool has its own limit for the threads. */
const NETWORK_TIMEOUT_MS = 30_000
/** An encoder may ask a new question once it has an answer, but not without end. */
const MAX_PLANNING_ROUNDS = 10

export interface PreviewerOptions extends Pick<WorkerSetup, 'providers' | 'secrets'> {
  readonly environment: Environment
  readonly pool: ThreadPool
  readonly log: Logger
}

/** Shows what a config would make of some records. It never claims, writes or commits. */
export class Previewer {
  readonly #options: PreviewerOptions

  constructor(options: PreviewerOptions) {
    this.#options = options
  }

  /** Gives one result for each record. Throws a `ConfigError` for a bad config, and a `RetriableError` if Kafka is away. */
  async preview({ config: given, records, limit, showsBefore }: PreviewRequest): Promise<readonly PreviewResult[]> {
    const { environment, providers, secrets } = this.#options
    const config = await providers.resolve(given)
    const results = records
      ? (await this.#inThread({ stages: await previewStages(config, environment), sink: null, records, showsBefore }))
          .results
      : await this.#previewSample(config, limit, showsBefore)
    return secrets.hideIn(results, MAX_NESTING) as readonly PreviewResult[]
  }

  async #previewSample(config: RawConfig, limit: number, showsBefore: boolean): Promise<PreviewResult[]> {
    if (!Object.hasOwn(config, 'connector.class')) {
      const message = 'Give "records", or a whole connector config with connector.class and topics to sample from.'
      throw new ConfigError([{ key: 'connector.class', message }])
    }
    const connector = await parseConnector(config, this.#options.environment)
    const deadline = new AbortController()
    const timer = setTimeout(() => deadline.abort(new RetriableError('The preview timed out')), NETWORK_TIMEOUT_MS)
    try {
      const records = await sampleTopics(connector, limit, this.#options.log, deadline.signal)
      const results = await this.#withWrites(connector, { records, showsBefore }, deadline.signal)
      return records.map(({ topic, partition, offset }, index) => ({
        source: { topic, partition, offset: Number(offset) },
        ...results[index],
      }))
    } finally {
      clearTimeout(timer)
    }
  }

  async #withWrites(
    connector: Connector,
    job: Pick<PreviewJob, 'records' | 'showsBefore'>,
    signal: AbortSignal,
  ): Promise<readonly PreviewResult[]> {
    const { stages, transactions, raw } = connector
    const { moduleUrl, builtIn, definition } = connector.sink
    const planner = new Planner(connector, this.#options.environment.plugins, this.#options.log, signal)
    const use = { moduleUrl, builtIn, name: definition.name, config: raw }
    const sink = { use, transactions, context: connectorContext(connector), plans: planner.answers }
    try {
      for (let round = 0; round < MAX_PLANNING_ROUNDS; round++) {
        const { results, unplanned } = await this.#inThread({ ...job, stages, sink })
        if (unplanned.length === 0) return results
        for (const shape of unplanned) await planner.ask(shape)
      }
      throw invalid(`The encoder of ${definition.name} keeps asking for new plans`)
    } finally {
      await planner.close()
    }
  }

  async #inThread(job: PreviewJob): Promise<Extract<PreviewReply, { results: unknown }>> {
    // All previews are one owner, so that however many come, connectors keep their share of the threads.
    const reply = await this.#options.pool
      .run<PreviewReply>(THREAD_MODULE, job, { owner: this })
      .catch((error: unknown) => {
        throw invalid(messageOf(error))
      })
    if ('fault' in reply) throw invalid(reply.fault.message)
    return reply
  }
}
